package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
)

// Shape is what matters of a type's structure.
type Shape struct {
	// Aliased says that a copy of a value may share memory that can change.
	Aliased bool
	// Hidden names a field that JSON would leave out without being told to, if there is one.
	Hidden string

	hasAny    bool
	takesNull bool
}

func shapeOf(t reflect.Type) Shape {
	var shape Shape
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
		shape.takesNull = true
	default:
		shape.takesNull = implements[json.Unmarshaler](t)
	}
	shape.visit(t, map[reflect.Type]bool{})
	return shape
}

func (s *Shape) visit(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	if implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t) {
		s.Aliased = true
		return
	}
	switch t.Kind() {
	case reflect.Interface:
		s.Aliased, s.hasAny = true, true
	case reflect.Pointer, reflect.Map, reflect.Slice:
		s.Aliased = true
		s.visit(t.Elem(), seen)
	case reflect.Array:
		s.visit(t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			switch field := t.Field(i); {
			case field.Tag.Get("json") == "-":
				s.Aliased = true
			case field.IsExported(), field.Anonymous && field.Type.Kind() == reflect.Struct:
				s.visit(field.Type, seen)
			default:
				s.Aliased, s.Hidden = true, t.String()+"."+field.Name
			}
		}
	}
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
