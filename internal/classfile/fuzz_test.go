package classfile

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// classFile returns a nested class with a string constant, a serialVersionUID and a method. It implements
// itself count times.
func classFile(name string, count int) []byte {
	data := []byte("\xCA\xFE\xBA\xBE\x00\x00\x00\x3D\x00\x0C")
	numbers := func(all ...uint16) { data, _ = binary.Append(data, binary.BigEndian, all) }
	for _, text := range []string{name, "serialVersionUID", "J", "ConstantValue", "InnerClasses", "<init>", "(La/B;)V"} { // 1 to 7
		data = append(binary.BigEndian.AppendUint16(append(data, tagUTF8), uint16(len(text))), text...)
	}
	data = append(data, tagClass, 0, 1, tagString, 0, 3, tagLong, 0, 0, 0, 0, 0, 0, 0, 42) // 8 to 11
	numbers(0x21, 8, 0, uint16(count))
	for range count {
		numbers(8)
	}
	numbers(1, static, 2, 3, 1, 4, 0, 2, 10) // It is not final, so the UID is computed.
	numbers(1, 1, 6, 7, 0)
	numbers(1, 5, 0, 10, 1, 8, 0, 0, static)
	return data
}

func FuzzClass(f *testing.F) {
	f.Add(classFile("a/B$C", 1))
	f.Add(classFile(strings.Repeat("a/", 4000), 4000))
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		var uid int64
		runtime.ReadMemStats(&before)
		class, err := Parse(data)
		if err == nil {
			uid = class.UID()
		}
		runtime.ReadMemStats(&after)
		const largestPool = 4 << 20
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(largestPool+1024*len(data)) {
			t.Errorf("%d bytes took %d to read", len(data), used)
		}
		if err != nil {
			return
		}
		for _, text := range class.Strings {
			if !strings.Contains(string(data), text) {
				t.Errorf("%q is not in the file", text)
			}
		}
		slices.Reverse(class.interfaces)
		if again := class.UID(); again != uid {
			t.Errorf("the order of interfaces changes the UID from %d to %d", uid, again)
		}
	})
}
