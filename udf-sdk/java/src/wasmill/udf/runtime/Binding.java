package wasmill.udf.runtime;

import java.util.ArrayList;
import java.util.List;
import wasmill.udf.codec.Codec;
import wasmill.udf.codec.JsonCodec;

/** The codecs of one function. The generated code fills this in, in the manifest's order. */
public final class Binding {
  /** A method with the annotation {@code Migrate}, which the build has numbered. */
  record Migration(int method, String state, int fromVersion, Codec from, Codec to) {}

  /** A side output or a named state. Only a map has a key. */
  record Named(String name, Codec key, Codec value) {}

  /** Makes the function from its config. */
  final JsonCodec constructor;

  final List<Codec> inputs = new ArrayList<>();
  final List<Named> sideOutputs = new ArrayList<>();
  final List<Named> namedStates = new ArrayList<>();
  final List<Migration> migrations = new ArrayList<>();
  final Codec output;
  final Codec state;

  public Binding(JsonCodec constructor, Codec output, Codec state) {
    this.constructor = constructor;
    this.output = output;
    this.state = state;
  }

  public void addInput(Codec codec) {
    inputs.add(codec);
  }

  public void addSideOutput(String name, Codec codec) {
    sideOutputs.add(new Named(name, null, codec));
  }

  public void addNamedState(String name, Codec key, Codec value) {
    namedStates.add(new Named(name, key, value));
  }

  public void addMigration(int method, String state, int fromVersion, Codec from, Codec to) {
    migrations.add(new Migration(method, state, fromVersion, from, to));
  }
}
