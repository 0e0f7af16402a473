package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func printJSON(out io.Writer, message proto.Message) error {
	var text bytes.Buffer
	if err := json.Indent(&text, append(appendMessage(nil, message.ProtoReflect()), '\n'), "", "  "); err != nil {
		return err
	}
	_, err := text.WriteTo(out)
	return err
}

// appendMessage writes every field, under its name in the schema. Unlike protojson, it keeps 64-bit numbers as numbers.
func appendMessage(out []byte, message protoreflect.Message) []byte {
	out = append(out, '{')
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		out = append(append(append(out, '"'), field.Name()...), '"', ':')
		switch value := message.Get(field); {
		case field.IsMap():
			entries := map[string]any{}
			value.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
				entries[key.String()] = json.RawMessage(appendValue(nil, field.MapValue(), value))
				return true
			})
			out = appendPlain(out, entries)
		case field.IsList():
			out = append(out, '[')
			for j := range value.List().Len() {
				out = append(appendValue(out, field, value.List().Get(j)), ',')
			}
			out = append(bytes.TrimSuffix(out, []byte(",")), ']')
		case field.HasPresence() && !message.Has(field):
			out = append(out, "null"...)
		default:
			out = appendValue(out, field, value)
		}
		out = append(out, ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

func appendValue(out []byte, field protoreflect.FieldDescriptor, value protoreflect.Value) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return appendMessage(out, value.Message())
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return strconv.AppendInt(out, value.Int(), 10)
	case protoreflect.EnumKind:
		if known := field.Enum().Values().ByNumber(value.Enum()); known != nil {
			return appendPlain(out, known.Name())
		}
	}
	return appendPlain(out, value.Interface())
}

func appendPlain(out []byte, value any) []byte {
	text, _ := json.Marshal(value) // It is text, a number or a map of those.
	return append(out, text...)
}
