package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/protocol/spark/serial"
)

// A reader takes Scala values out of decoded objects, in the forms of both Scala 2.12 and 2.13.
// After a value of an unexpected shape, err is set and results are zero.
type reader struct {
	err  error
	text int // bytes of text taken. A stream can refer to one long string many times.
}

func (r *reader) unexpected(what string, value any) {
	got := fmt.Sprintf("%T", value)
	if object, ok := value.(*serial.Object); ok {
		got = object.Class.Name
	}
	r.err = cmp.Or(r.err, fmt.Errorf("expected %s, found %.200s", what, got))
}

func (r *reader) field(value any, name string) any {
	if object, ok := value.(*serial.Object); ok {
		if field, ok := object.Fields[name]; ok {
			return field
		}
	}
	r.unexpected("an object with the field "+name, value)
	return nil
}

// as unboxes a value. Java's null is the zero value.
func as[T any](r *reader, value any) T {
	if box, ok := value.(*serial.Object); ok && strings.HasPrefix(box.Class.Name, "java.lang.") {
		value = box.Fields["value"]
	}
	typed, ok := value.(T)
	if !ok && value != nil {
		r.unexpected(fmt.Sprintf("%T", typed), value)
	}
	if text, ok := value.(string); ok {
		if r.text += len(text); r.text > serial.MaxBytes {
			r.err = cmp.Or(r.err, fmt.Errorf("it holds over %d bytes of text", serial.MaxBytes))
			return *new(T)
		}
	}
	return typed
}

// className returns the class of an object, seeing through Scala 2.13's proxy for singletons.
func className(value any) string {
	object, ok := value.(*serial.Object)
	if !ok {
		return ""
	}
	if singleton, ok := object.Fields["moduleClass"].(*serial.Class); ok {
		return singleton.Name
	}
	return object.Class.Name
}

func (r *reader) optionalInt(value any) *int32 {
	if className(value) == noneClass {
		return nil
	}
	return new(as[int32](r, r.field(value, "value")))
}

// items returns the items of a sequence.
func (r *reader) items(value any) []any {
	object, _ := value.(*serial.Object)
	if object == nil {
		r.unexpected("a collection", value)
		return nil
	}
	for _, name := range []string{"unsafeArray", "array"} {
		if array, ok := object.Fields[name].(*serial.Array); ok {
			if used, ok := object.Fields["size0"].(int32); ok { // An ArrayBuffer has room to spare.
				return r.slice(array.Items, 0, used)
			}
			return array.Items
		}
	}
	if depth, ok := object.Fields["depth"].(int32); ok && depth <= 2 { // Scala 2.12's Vector, of up to 1,024 items
		leaves := []any{object.Fields["display0"]}
		if top, ok := object.Fields["display1"].(*serial.Array); ok && len(top.Items) <= 32 {
			leaves = top.Items
		}
		var all []any
		for _, leaf := range leaves {
			if array, ok := leaf.(*serial.Array); ok && len(array.Items) <= 32 {
				all = append(all, array.Items...)
			}
		}
		return r.slice(all, as[int32](r, object.Fields["startIndex"]), as[int32](r, object.Fields["endIndex"]))
	}
	if object.Class.Flags&serial.HasWriteMethod == 0 && className(value) != "scala.collection.immutable.Nil$" {
		r.unexpected("a collection", value)
	}
	// The rest write their items themselves, among counts and end markers.
	return slices.DeleteFunc(slices.Clone(object.Extra), func(item any) bool {
		_, isCount := item.([]byte)
		return isCount || strings.HasSuffix(className(item), "SerializeEnd$")
	})
}

func (r *reader) slice(items []any, from, to int32) []any {
	if from < 0 || from > to || int(to) > len(items) {
		r.unexpected("bounds within an array", to)
		return nil
	}
	return items[from:to]
}

func (r *reader) strings(value any) (texts []string) {
	for _, item := range r.items(value) {
		texts = append(texts, as[string](r, item))
	}
	return texts
}

// entries returns the keys and values of a map.
func (r *reader) entries(value any) (entries [][2]any) {
	if name := className(value); strings.HasPrefix(name, "scala.collection.immutable.Map$") {
		// A map of up to four has the fields key1, value1 and so on, perhaps with a prefix.
		fields := value.(*serial.Object).Fields
		for field, key := range fields {
			if prefix, number, ok := strings.Cut(field, "key"); ok {
				entries = append(entries, [2]any{key, fields[prefix+"value"+number]})
			}
		}
		return entries
	}
	for items := r.items(value); len(items) > 0; {
		if className(items[0]) == "scala.Tuple2" {
			entries, items = append(entries, [2]any{r.field(items[0], "_1"), r.field(items[0], "_2")}), items[1:]
		} else if len(items) >= 2 {
			entries, items = append(entries, [2]any{items[0], items[1]}), items[2:]
		} else {
			r.unexpected("a map", value)
			return nil
		}
	}
	return entries
}
