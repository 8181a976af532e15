package org.teavm.model.lowlevel;

import java.util.BitSet;
import java.util.List;
import java.util.Map;
import org.teavm.common.DominatorTree;
import org.teavm.model.Instruction;
import org.teavm.model.Program;

/**
 * Takes the place of an optimization in TeaVM, which picks variables that need not be stored where
 * the collector finds them. It mixes up two numberings of variables, so this picks none.
 */
final class SpilledPhisFinder {
  private final int variableCount;

  SpilledPhisFinder(
      List<Map<Instruction, BitSet>> liveIns,
      DominatorTree dominators,
      Program program,
      int[] variableClasses,
      int[] colors) {
    variableCount = program.variableCount();
  }

  boolean[] find() {
    return new boolean[variableCount];
  }
}
