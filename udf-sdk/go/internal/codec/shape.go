package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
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
	shape := Shape{takesNull: isNilable(t) || implements[json.Unmarshaler](t)}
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

func isNilable(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice
}

// isScalar reports whether t is a boolean, a real number or a string.
func isScalar(t reflect.Type) bool {
	return t.Kind() >= reflect.Bool && t.Kind() <= reflect.Float64 || t.Kind() == reflect.String
}

func hasOwnEncoding(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.Unmarshaler](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

// hasPlainFields reports whether JSON keeps every field of a struct that is not tagged "-". It drops
// some that are embedded, private, or share a name.
func hasPlainFields(t reflect.Type, names map[string]bool) bool {
	for field := range t.Fields() {
		tag := field.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-":
		case field.Anonymous && name == "":
			if field.Type.Kind() != reflect.Struct || !hasPlainFields(field.Type, names) {
				return false
			}
		default:
			name = cmp.Or(name, field.Name)
			if !field.IsExported() || names[name] {
				return false
			}
			names[name] = true
		}
	}
	return true
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
