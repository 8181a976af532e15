package wasmill.udf.compiler

import java.lang.reflect.Constructor
import java.lang.reflect.Field
import kotlin.reflect.KClass
import kotlin.reflect.KFunction
import kotlin.reflect.KType
import kotlin.reflect.KTypeParameter
import kotlin.reflect.full.allSupertypes
import kotlin.reflect.full.declaredMemberProperties
import kotlin.reflect.full.primaryConstructor
import kotlin.reflect.jvm.javaConstructor

/** Reads what Java's reflection cannot see of a Kotlin class: nullability and default values. */
class KotlinIntrospector : Introspector() {
  override fun typeArgument(type: Class<*>, ancestor: Class<*>, index: Int): JavaType {
    val supertype = type.kotlin.allSupertypes.first { it.classifier == ancestor.kotlin }
    return resolve(supertype.arguments[index].type, JavaType.of(type))
  }

  override fun constructor(type: Class<*>): Constructor<*>? =
    primaryConstructor(type)?.javaConstructor

  override fun parameters(owner: JavaType): List<Property> {
    val constructor = primaryConstructor(owner.raw) ?: return emptyList()
    return constructor.parameters.map {
      val source = constructor.javaConstructor!!.parameters[it.index]
      Property(it.name, resolve(it.type, owner), source, it.isOptional)
    }
  }

  override fun field(owner: JavaType, field: Field): Property {
    val property =
      owner.raw.kotlin.declaredMemberProperties.find { it.name == field.name }
        ?: return super.field(owner, field)
    return Property(field.name, resolve(property.returnType, owner), field, !property.isLateinit)
  }

  override fun fallback(property: Property): String? =
    super.fallback(property) ?: "null".takeIf { property.type.nullable }

  /** Returns null for an `object`. */
  private fun primaryConstructor(type: Class<*>): KFunction<*>? {
    if (type.kotlin.constructors.isEmpty()) return null
    return type.kotlin.primaryConstructor
      ?: throw BuildException("${type.name} needs a primary constructor")
  }

  /** A null [type] is a star projection. Type parameters are those of [owner]. */
  private fun resolve(type: KType?, owner: JavaType): JavaType =
    when (val classifier = type?.classifier) {
      is KClass<*> -> {
        if (classifier.isValue) {
          throw BuildException("the value class ${classifier.qualifiedName} has no JSON form")
        }
        val arguments = type.arguments.map { resolve(it.type, owner) }
        JavaType(classifier.java, arguments, type.isMarkedNullable)
      }
      is KTypeParameter -> {
        val index = owner.raw.typeParameters.indexOfFirst { it.name == classifier.name }
        val argument = owner.argument(index)
        argument.withNullable(argument.nullable || type.isMarkedNullable)
      }
      else -> JavaType.of(Any::class.java)
    }
}
