package codec

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Copier makes the deep copy that encoding and decoding a T would, at a fraction of the cost.
type Copier[T any] struct{ detach detacher }

// A detacher turns the shallow copy at p into a deep one. It may reuse the memory of the value at
// spare, unless that is nil. A type with nothing to detach has a nil detacher.
type detacher func(p, spare unsafe.Pointer)

// CopierFor returns nil if only JSON can tell what comes back of a T, as with its own MarshalJSON.
func CopierFor[T any]() *Copier[T] {
	t := reflect.TypeFor[T]()
	if !shapeOf(t).Aliased {
		return &Copier[T]{}
	}
	if t == reflect.TypeFor[[]byte]() {
		// Not JSON, so a nil slice comes back empty.
		return &Copier[T]{func(p, _ unsafe.Pointer) { *(*[]byte)(p) = Keep(*(*[]byte)(p)) }}
	}
	b := copyBuilder{built: map[reflect.Type]*detacher{}}
	detach := b.build(t)
	if b.unsupported {
		return nil
	}
	return &Copier[T]{detach}
}

// Copy sets target to a copy of source. It panics if an `any` in source cannot be written as JSON.
func (c *Copier[T]) Copy(target, source *T) {
	*target = *source
	if c.detach != nil {
		c.detach(unsafe.Pointer(target), nil)
	}
}

// Overwrite is Copy for a target whose memory nothing else refers to, and may reuse that.
func (c *Copier[T]) Overwrite(target, source *T) {
	if c.detach == nil {
		*target = *source
		return
	}
	spare := *target
	*target = *source
	c.detach(unsafe.Pointer(target), unsafe.Pointer(&spare))
}

// copyBuilder makes detachers. Their casts are sound because each is made for the type that it gets.
type copyBuilder struct {
	built       map[reflect.Type]*detacher
	unsupported bool
}

func (b *copyBuilder) build(t reflect.Type) detacher {
	if slot, found := b.built[t]; found {
		// The type contains itself, so its detacher is not ready yet.
		return func(p, spare unsafe.Pointer) { (*slot)(p, spare) }
	}
	slot := new(detacher)
	b.built[t] = slot
	defer delete(b.built, t)
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		*slot = detachTime
	case hasOwnEncoding(t):
		b.unsupported = true
	case kind == reflect.Interface && t.NumMethod() == 0:
		*slot = func(p, _ unsafe.Pointer) { *(*any)(p) = copyAny(*(*any)(p)) }
	case kind == reflect.Pointer && !isNilable(t.Elem()):
		*slot = detachPointer(t, b.build(t.Elem()))
	case kind == reflect.Slice:
		*slot = detachSlice(t, b.build(t.Elem()))
	case kind == reflect.Array:
		if item := b.build(t.Elem()); item != nil {
			length, size := t.Len(), t.Elem().Size()
			*slot = func(p, _ unsafe.Pointer) { detachItems(p, length, size, item) }
		}
	case kind == reflect.Map && isScalar(t.Key()) && !hasOwnEncoding(t.Key()):
		*slot = detachMap(t, b.build(t.Elem()))
	case kind == reflect.Struct:
		*slot = b.buildStruct(t)
	case !isScalar(t):
		b.unsupported = true
	}
	return *slot
}

func (b *copyBuilder) buildStruct(t reflect.Type) detacher {
	type part struct {
		offset uintptr
		detach detacher
	}
	b.unsupported = b.unsupported || !hasPlainFields(t, map[string]bool{})
	var parts []part
	for field := range t.Fields() {
		if detach := b.buildField(field); detach != nil {
			parts = append(parts, part{field.Offset, detach})
		}
	}
	if parts == nil {
		return nil
	}
	return func(p, spare unsafe.Pointer) {
		for _, part := range parts {
			if spare == nil {
				part.detach(unsafe.Add(p, part.offset), nil)
			} else {
				part.detach(unsafe.Add(p, part.offset), unsafe.Add(spare, part.offset))
			}
		}
	}
}

func (b *copyBuilder) buildField(field reflect.StructField) detacher {
	t, tag := field.Type, field.Tag.Get("json")
	if tag == "-" {
		return func(p, _ unsafe.Pointer) { reflect.NewAt(t, p).Elem().SetZero() }
	}
	detach := b.build(t)
	isCollection := t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	if !isCollection || !slices.Contains(strings.Split(tag, ",")[1:], "omitempty") {
		return detach
	}
	return func(p, spare unsafe.Pointer) {
		if value := reflect.NewAt(t, p).Elem(); value.Len() == 0 {
			value.SetZero()
		} else {
			detach(p, spare)
		}
	}
}

func detachPointer(t reflect.Type, target detacher) detacher {
	t = t.Elem()
	return func(p, _ unsafe.Pointer) {
		pointer := (*unsafe.Pointer)(p)
		if *pointer == nil {
			return
		}
		fresh := reflect.New(t)
		fresh.Elem().Set(reflect.NewAt(t, *pointer).Elem())
		*pointer = fresh.UnsafePointer()
		if target != nil {
			target(*pointer, nil)
		}
	}
}

func detachSlice(t reflect.Type, item detacher) detacher {
	size := t.Elem().Size()
	return func(p, spare unsafe.Pointer) {
		slice := reflect.NewAt(t, p).Elem()
		if slice.IsNil() {
			return
		}
		length := slice.Len()
		source := slice.Slice(0, length)
		slice.SetZero()
		if spare != nil {
			slice.Set(reflect.NewAt(t, spare).Elem())
			slice.SetLen(0)
		}
		// With room for one more, the usual append does not copy it all again.
		slice.Grow(length + 1)
		slice.SetLen(length)
		reflect.Copy(slice, source)
		if item != nil {
			detachItems(slice.UnsafePointer(), length, size, item)
		}
	}
}

func detachItems(first unsafe.Pointer, length int, size uintptr, item detacher) {
	for i := range uintptr(length) {
		item(unsafe.Add(first, i*size), nil)
	}
}

func detachMap(t reflect.Type, entry detacher) detacher {
	for _, common := range slices.Concat(commonMaps[string](), commonMaps[int64](), commonMaps[int]()) {
		if t.ConvertibleTo(common.Type) {
			return common.detach
		}
	}
	return func(p, _ unsafe.Pointer) {
		source := reflect.NewAt(t, p).Elem()
		if source.IsNil() {
			return
		}
		fresh := reflect.MakeMapWithSize(t, source.Len())
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		for entries := source.MapRange(); entries.Next(); {
			key.SetIterKey(entries)
			value.SetIterValue(entries)
			if entry != nil {
				entry(value.Addr().UnsafePointer(), nil)
			}
			fresh.SetMapIndex(key, value)
		}
		source.Set(fresh)
	}
}

// commonMap is a type that maps.Clone can copy. Unlike reflection, that hashes no key.
type commonMap struct {
	reflect.Type
	detach detacher
}

func commonMaps[K comparable]() []commonMap {
	return []commonMap{
		mapOf[K, bool](), mapOf[K, struct{}](), mapOf[K, int](), mapOf[K, int64](), mapOf[K, float64](), mapOf[K, string](),
	}
}

func mapOf[K comparable, V any]() commonMap {
	return commonMap{reflect.TypeFor[map[K]V](), func(p, _ unsafe.Pointer) { *(*map[K]V)(p) = maps.Clone(*(*map[K]V)(p)) }}
}

// detachTime keeps what RFC 3339 does: the instant and the offset.
func detachTime(p, _ unsafe.Pointer) {
	t := (*time.Time)(p)
	if t.Location() == time.UTC {
		return
	}
	if name, offset := t.Zone(); offset == 0 {
		*t = t.UTC()
	} else if name != "" {
		*t = t.In(time.FixedZone("", offset))
	}
}

func copyAny(value any) any {
	switch typed := value.(type) {
	case nil, bool, string, json.Number:
		return value
	case []any:
		if typed == nil {
			return nil
		}
		items := make([]any, len(typed))
		for i, item := range typed {
			items[i] = copyAny(item)
		}
		return items
	case map[string]any:
		if typed == nil {
			return nil
		}
		members := make(map[string]any, len(typed))
		for name, member := range typed {
			members[name] = copyAny(member)
		}
		return members
	}
	// Any other type comes back as one of those above.
	data, err := encodeJSON(value)
	if err == nil {
		value, err = decodeJSON[any]([]byte(data), Shape{hasAny: true, takesNull: true})
	}
	if err != nil {
		panic(err)
	}
	return value
}
