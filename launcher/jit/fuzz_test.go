package jit

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// The input stands for a process's stat, its maps and its memory, which starts with the exported layout of a table.
func FuzzProcess(f *testing.F) {
	const row, typeName = 32, 64
	table, _ := binary.Append(nil, binary.NativeEndian, []int64{0, row, 16, 8, 0, typeName, 0, 0})
	f.Add(append(append(table, "JVMFlag"...), make([]byte, 32)...))
	f.Add([]byte("7 (C1 ) x) S 1 7 7 0 -1 0 0 0 0 0 12 34 0 0"))
	f.Add([]byte("7f00-7f10 r--p 00000000 08:01 12   /jdk/lib/server/libjvm.so\n"))
	symbols := map[string]int64{"gHotSpotVMTypes": 8, "gHotSpotVMTypeEntryArrayStride": 16, "gHotSpotVMTypeEntryTypeNameOffset": 24}
	dir := f.TempDir()
	memory, err := os.Create(filepath.Join(dir, "stat"))
	if err != nil {
		f.Fatal(err)
	}
	defer memory.Close()
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := memory.WriteAt(data, 0); err != nil || memory.Truncate(int64(len(data))) != nil {
			t.Fatal("cannot write the input:", err)
		}
		if spent := cpuTime(dir); spent != -1 && len(bytes.Fields(data)) < 13 {
			t.Errorf("a short stat gave %v", spent)
		}
		if mapping := libjvmMapping().FindSubmatch(data); mapping != nil && bytes.Contains(mapping[2], []byte("\n")) {
			t.Errorf("the library is %q", mapping[2])
		}
		v, rows := &vm{memory: memory, symbols: symbols}, 0
		v.eachRow("Type", "JVMFlag", func(column func(string) int64) {
			rows++
			v.int64(column("Size"))
		})
		if rows > maxRows || rows > 0 && !bytes.Contains(data, []byte("JVMFlag")) {
			t.Errorf("visited %d rows", rows)
		}
		failed := v.err != nil
		v.setInt64(0, -1)
		if now, _ := os.ReadFile(memory.Name()); failed && !bytes.Equal(now, data) {
			t.Errorf("it wrote after %v", v.err)
		}
	})
}
