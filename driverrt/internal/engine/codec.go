package engine

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// A Codec turns items into bytes and back. Equal items give equal bytes in every process, so a shuffle can
// hash and sort keys without knowing their type. General formats will not do: they match fields by name, and
// silently drop those that clash. Here both ends are one binary, so fields go by position.
type Codec[T any] struct {
	Append func(buffer []byte, item T) ([]byte, error)
	Decode func(data []byte) (T, error) // It keeps no reference to data.
	// Copy returns an item that shares no memory with another, and about how many bytes it refers to.
	Copy func(item T) (T, int, error)
	// Refers says whether an item can refer to memory, and so whether Copy does anything.
	Refers bool
}

// NewCodec returns the codec of T, or why items of that type cannot travel.
func NewCodec[T any]() (Codec[T], error) { return newCodec[T](false) }

// newCodec writes keys so that 0 and -0, which Go holds equal, are.
func newCodec[T any](key bool) (Codec[T], error) {
	for _, fast := range []any{stringCodec, intCodec} {
		if codec, ok := fast.(Codec[T]); ok {
			return codec, nil
		}
	}
	shape := &shape{marshals: map[reflect.Type]bool{}}
	err := shape.check(reflect.TypeFor[T]())
	c := Codec[T]{
		Refers: shape.refers,
		Append: func(buffer []byte, item T) ([]byte, error) {
			w := writer{shape: shape, key: key, out: buffer}
			w.write(reflect.ValueOf(&item).Elem(), 0)
			return w.out, w.err
		},
		Decode: func(data []byte) (item T, err error) {
			r := reader{shape: shape, in: data, room: uint64(len(data))}
			r.read(reflect.ValueOf(&item).Elem(), 0)
			return item, r.err
		},
	}
	c.Copy = func(item T) (T, int, error) {
		if !shape.refers {
			return item, int(reflect.TypeFor[T]().Size()), nil
		}
		data, err := c.Append(nil, item)
		if err == nil {
			item, err = c.Decode(data)
		}
		return item, len(data), err
	}
	return c, err
}

var stringCodec = Codec[string]{
	Append: func(buffer []byte, item string) ([]byte, error) { return append(buffer, item...), nil },
	Decode: func(data []byte) (string, error) { return string(data), nil },
	Copy:   func(item string) (string, int, error) { return strings.Clone(item), len(item), nil },
	Refers: true,
}

var intCodec = Codec[int]{
	Append: func(buffer []byte, item int) ([]byte, error) { return binary.AppendVarint(buffer, int64(item)), nil },
	Decode: func(data []byte) (int, error) {
		n, size := binary.Varint(data)
		if size <= 0 {
			return 0, errDamaged
		}
		return int(n), nil
	},
	Copy: func(item int) (int, int, error) { return item, 0, nil },
}

// A shape is what is known of a type and of all within it.
type shape struct {
	marshals map[reflect.Type]bool // for each of those types, whether it writes itself
	refers   bool
}

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshalsItself is false for a struct that may only have inherited the methods, which would lose its other fields.
func marshalsItself(t reflect.Type) bool {
	has := func(t reflect.Type) bool {
		return t.Implements(reflect.TypeFor[marshaler]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]())
	}
	return t.Kind() != reflect.Pointer && t.Kind() != reflect.Interface && has(t) && (t.Kind() != reflect.Struct ||
		!slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return f.Anonymous && has(f.Type) }))
}

// check refuses a type that would not come back as it was sent.
func (s *shape) check(t reflect.Type) error {
	if _, seen := s.marshals[t]; seen {
		return nil
	}
	if s.marshals[t] = marshalsItself(t); s.marshals[t] {
		s.refers = true
		return nil
	}
	const cure = "use plain data with exported fields, or give the type MarshalBinary and UnmarshalBinary"
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("a %v cannot travel between processes: %s", t, cure)
	case reflect.String:
		s.refers = true
	case reflect.Map:
		s.refers = true
		return errors.Join(s.check(t.Key()), s.check(t.Elem()))
	case reflect.Array, reflect.Slice, reflect.Pointer:
		s.refers = s.refers || t.Kind() != reflect.Array
		return s.check(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !field.IsExported() {
				return fmt.Errorf("the field %s of %v would be lost between processes: %s", field.Name, t, cure)
			} else if err := s.check(field.Type); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxDepth stops at a value that contains itself, long before the stack would overflow.
const maxDepth = 100_000

type writer struct {
	*shape
	key bool
	out []byte
	err error
}

func (w *writer) number(n uint64) { w.out = binary.AppendUvarint(w.out, n) }

// write appends an addressable value. A pointer, slice or map starts with 0 if it is nil, else 1 plus its length.
// Every value takes at least a byte.
func (w *writer) write(v reflect.Value, depth int) {
	switch kind := v.Kind(); {
	case w.err != nil:
	case depth > maxDepth:
		w.err = fmt.Errorf("a %v contains itself, or is nested over %d deep", v.Type(), maxDepth)
	case w.marshals[v.Type()]:
		var data []byte
		data, w.err = v.Addr().Interface().(marshaler).MarshalBinary()
		w.out = AppendRecord(w.out, data)
	case kind == reflect.Bool && v.Bool():
		w.number(1)
	case v.CanInt():
		w.out = binary.AppendVarint(w.out, v.Int())
	case v.CanUint():
		w.number(v.Uint())
	case v.CanFloat() && (!w.key || v.Float() != 0):
		w.number(bits.ReverseBytes64(math.Float64bits(v.Float()))) // Round numbers end in zeros.
	case kind == reflect.String:
		w.out = AppendRecord(w.out, v.String())
	case kind == reflect.Struct && v.NumField() == 0:
		w.number(0)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			w.write(v.Field(i), depth+1)
		}
	case kind == reflect.Bool || v.CanFloat() || kind != reflect.Array && v.IsNil():
		w.number(0)
	case kind == reflect.Pointer:
		w.number(1)
		w.write(v.Elem(), depth+1)
	case kind == reflect.Map:
		w.writeMap(v, depth)
	case v.Type() == reflect.TypeFor[[]byte]():
		w.number(uint64(1 + v.Len()))
		w.out = append(w.out, v.Bytes()...)
	default:
		w.number(uint64(1 + v.Len()))
		for i := range v.Len() {
			w.write(v.Index(i), depth+1)
		}
	}
}

// writeMap sorts the entries, so that equal maps give equal bytes.
func (w *writer) writeMap(v reflect.Value, depth int) {
	w.number(uint64(1 + v.Len()))
	key, value, before := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem(), w.out
	var entries [][]byte
	for entry := v.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.SetIterValue(entry)
		w.out = nil
		w.write(key, depth+1)
		w.write(value, depth+1)
		entries = append(entries, w.out)
	}
	slices.SortFunc(entries, bytes.Compare)
	w.out = append(before, slices.Concat(entries...)...)
}

var errDamaged = errors.New("an item's bytes are damaged")

// A reader reads what a writer of the same shape wrote. After an error it reads nothing more.
type reader struct {
	*shape
	in   []byte
	room uint64 // how many more items the input can hold in slices and maps
	err  error
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.in)
	if size <= 0 {
		r.err = errDamaged
		return 0
	}
	r.in = r.in[size:]
	return n
}

func (r *reader) take(n uint64) (data []byte) {
	if n > uint64(len(r.in)) {
		r.err = errDamaged
		return nil
	}
	data, r.in = r.in[:n], r.in[n:]
	return data
}

// length returns n as the length of a slice or a map, or 0 if the input is too short for that.
func (r *reader) length(n uint64) int {
	if n > r.room {
		r.err = errDamaged
		return 0
	}
	r.room -= n
	return int(n)
}

// read fills a zero value.
func (r *reader) read(v reflect.Value, depth int) {
	switch {
	case r.err != nil:
		return
	case depth > maxDepth:
		r.err = errDamaged
		return
	case r.marshals[v.Type()]:
		if data := r.take(r.number()); r.err == nil {
			r.err = v.Addr().Interface().(marshaler).UnmarshalBinary(bytes.Clone(data))
		}
		return
	case v.Kind() == reflect.Struct && v.NumField() > 0:
		for i := range v.NumField() {
			r.read(v.Field(i), depth+1)
		}
		return
	}
	switch n, kind := r.number(), v.Kind(); {
	case n == 0 || kind == reflect.Struct:
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(n>>1) ^ -int64(n&1))
	case v.CanUint():
		v.SetUint(n)
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(bits.ReverseBytes64(n)))
	case kind == reflect.String:
		v.SetString(string(r.take(n)))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.read(v.Elem(), depth+1)
	case kind == reflect.Map:
		length := r.length(n - 1)
		v.Set(reflect.MakeMapWithSize(v.Type(), length))
		for range length {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			r.read(key, depth+1)
			r.read(value, depth+1)
			v.SetMapIndex(key, value)
		}
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(append([]byte{}, r.take(n-1)...))
	default:
		if kind == reflect.Slice {
			length := r.length(n - 1)
			v.Set(reflect.MakeSlice(v.Type(), length, length))
		}
		for i := range v.Len() {
			r.read(v.Index(i), depth+1)
		}
	}
}
