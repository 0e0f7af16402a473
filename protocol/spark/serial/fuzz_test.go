package serial

import (
	"bytes"
	"os"
	"runtime"
	"testing"
)

func FuzzDecode(f *testing.F) {
	for _, name := range []string{"3.5.5/submit.to-master", "4.1.2/app.from-master", "4.1.2/app.to-master"} {
		capture, err := os.ReadFile("../testdata/" + name + ".bin")
		if err != nil {
			f.Fatal(err)
		}
		for _, stream := range bytes.Split(capture, []byte(header))[1:] {
			f.Add(append([]byte(header), stream...))
		}
	}
	f.Add([]byte(header + "\x7c\x00\x00\x00\x00\x00\x00\x00\x02\xc0\x80" + "\x7a\x00\x00\x00\x01a" + "\x73\x7d\x00\x00\x00\x01\x00\x01I\x78\x70"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		var values []any
		in := bytes.NewReader(data)
		decoder := NewDecoder(in)
		runtime.ReadMemStats(&before)
		for value, err := decoder.Next(); err == nil; value, err = decoder.Next() {
			values = append(values, value)
		}
		runtime.ReadMemStats(&after)
		// One length may be believed up to MaxBytes, and a byte may stand for an object with many superclasses.
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(2*MaxBytes+64*maxValues+256*len(data)) {
			t.Errorf("%d bytes took %d to read", len(data), used)
		}
		if read := len(data) - in.Len(); read > MaxBytes {
			t.Errorf("read %d bytes", read)
		}
		for _, value := range append(values, DecodeString(data)) {
			if budget := maxDepth / 2; encodable(value, &budget) {
				stream := Encode(value)
				if again, err := Decode(stream); err != nil || !bytes.Equal(Encode(again), stream) {
					t.Errorf("%+v came back as %+v, %v", value, again, err)
				}
			}
		}
		if text := string([]rune(string(data))); DecodeString(EncodeString(text)) != text {
			t.Errorf("%q does not come back", text)
		}
	})
}

// encodable reports whether Encode takes a value, and it has no more classes than budget, which ends any cycle.
func encodable(value any, budget *int) bool {
	switch v := value.(type) {
	case nil:
		return true
	case string:
		return len(v) < 1<<16
	case *Enum:
		return encodable(v.Class, budget) && encodable(v.Name, budget)
	case *Class:
		for _, class := range v.lineage() {
			if *budget--; *budget < 0 || class.Flags&externalizable != 0 || len(EncodeString(class.Name)) >= 1<<16 {
				return false
			}
			for _, field := range class.Fields {
				if field.Type == '[' || len(EncodeString(field.Name)) >= 1<<16 {
					return false
				}
			}
		}
		return true
	case *Object:
		ok := encodable(v.Class, budget)
		for _, class := range v.Class.lineage() {
			for _, field := range class.Fields {
				switch item := v.Fields[field.Name]; item.(type) {
				case bool:
					ok = ok && field.Type == 'Z'
				case int32:
					ok = ok && field.Type == 'I'
				case int64:
					ok = ok && field.Type == 'J'
				default:
					ok = ok && field.Type == 'L' && encodable(item, budget)
				}
			}
		}
		return ok
	}
	return false
}
