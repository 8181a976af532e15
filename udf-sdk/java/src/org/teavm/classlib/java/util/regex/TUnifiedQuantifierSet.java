package org.teavm.classlib.java.util.regex;

/**
 * Takes the place of an optimization in TeaVM's regular expressions, with which {@code a*.} finds
 * the wrong match. This is the plain quantifier.
 */
final class TUnifiedQuantifierSet extends TLeafQuantifierSet {
  TUnifiedQuantifierSet(TLeafQuantifierSet quantifier) {
    super((TLeafSet) quantifier.getInnerSet(), quantifier.getNext(), quantifier.getType());
    innerSet.setNext(this);
  }
}
