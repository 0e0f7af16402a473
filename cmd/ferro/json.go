package main

import (
	"encoding/json"
	"io"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func printJSON(out io.Writer, message proto.Message) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(plain(message.ProtoReflect()))
}

// plain gives a message's fields their names in the schema. Unlike protojson, it keeps 64-bit numbers
// as numbers.
func plain(message protoreflect.Message) map[string]any {
	object, fields := map[string]any{}, message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		convert := func(value protoreflect.Value) any {
			switch field.Kind() {
			case protoreflect.MessageKind:
				return plain(value.Message())
			case protoreflect.EnumKind:
				if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
					return known.Name()
				}
			}
			return value.Interface()
		}
		switch value := message.Get(field); {
		case field.IsMap(): // Those that are printed hold only numbers.
			entries := map[string]any{}
			value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
				entries[key.String()] = value.Interface()
				return true
			})
			object[field.TextName()] = entries
		case field.IsList():
			items := make([]any, value.List().Len())
			for j := range items {
				items[j] = convert(value.List().Get(j))
			}
			object[field.TextName()] = items
		case field.HasPresence() && !message.Has(field):
			object[field.TextName()] = nil
		default:
			object[field.TextName()] = convert(value)
		}
	}
	return object
}
