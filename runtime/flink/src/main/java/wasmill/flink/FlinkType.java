package wasmill.flink;

import java.lang.reflect.Type;
import java.util.Map;
import org.apache.flink.api.common.serialization.SerializerConfig;
import org.apache.flink.api.common.typeinfo.TypeInfoFactory;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.TypeSerializer;

/** Tells Flink how to serialize a record or a key, so that it never falls back on Kryo. */
final class FlinkType<T> extends TypeInformation<T> {
  private static final long serialVersionUID = 1L;

  /** Flink makes one by reflection, when it meets either class in a signature. */
  public static final class Factory extends TypeInfoFactory<Object> {
    @Override
    @SuppressWarnings("unchecked") // Each class gets its own type.
    public TypeInformation<Object> createTypeInfo(
        Type type, Map<String, TypeInformation<?>> parameters) {
      TypeInformation<?> own = type == WasmKey.class ? WasmKey.TYPE : WasmRecord.TYPE;
      return (TypeInformation<Object>) own;
    }
  }

  private final Class<T> type;
  private final TypeSerializer<T> serializer;

  FlinkType(Class<T> type, TypeSerializer<T> serializer) {
    this.type = type;
    this.serializer = serializer;
  }

  @Override
  public boolean isBasicType() {
    return false;
  }

  @Override
  public boolean isTupleType() {
    return false;
  }

  @Override
  public int getArity() {
    return 1;
  }

  @Override
  public int getTotalFields() {
    return 1;
  }

  @Override
  public Class<T> getTypeClass() {
    return type;
  }

  @Override
  public boolean isKeyType() {
    return type == WasmKey.class;
  }

  @Override
  public TypeSerializer<T> createSerializer(SerializerConfig config) {
    return serializer;
  }

  @Override
  public String toString() {
    return type.getSimpleName();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof FlinkType<?> it && type == it.type;
  }

  @Override
  public int hashCode() {
    return type.getName().hashCode();
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof FlinkType;
  }
}
