package jit

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"strconv"

	"github.com/ferro-launch/ferro/internal/lazy"
)

// A vm is the memory of a 64-bit HotSpot JVM. After its first error, err is set, reads return zero
// and writes do nothing.
type vm struct {
	memory  *os.File
	symbols map[string]int64 // the addresses of what libjvm exports
	err     error
}

// maxRows bounds a walk through one of the JVM's tables, which have about a thousand.
const maxRows = 10_000

var libjvmMapping = lazy.Regexp(`(?m)^([0-9a-f]+)-\S+ \S+ 0+ \S+ \d+ +(/.*/libjvm\.so)$`)

// findFlags returns the address of each of the JVM's flags.
func (v *vm) findFlags(process string) map[string]int64 {
	if v.err = v.loadSymbols(process); v.err != nil {
		return nil
	}
	var size int64
	v.eachRow("Type", "JVMFlag", func(column func(string) int64) { size = v.int64(column("Size")) })
	offsets, statics := map[string]int64{}, map[string]int64{}
	v.eachRow("Struct", "JVMFlag", func(column func(string) int64) {
		field := v.string(v.int64(column("FieldName")))
		offsets[field], statics[field] = v.int64(column("Offset")), v.int64(column("Address"))
	})
	flags, first := map[string]int64{}, v.int64(statics["flags"])
	for i := range min(v.int64(statics["numFlags"]), maxRows) {
		flag := first + i*size
		flags[v.string(v.int64(flag+offsets["_name"]))] = v.int64(flag + offsets["_addr"])
	}
	return flags
}

func (v *vm) loadSymbols(process string) error {
	maps, err := os.ReadFile(process + "/maps")
	mapping := libjvmMapping().FindSubmatch(maps)
	if mapping == nil {
		return cmp.Or(err, errors.New("it has not loaded libjvm"))
	}
	base, err := strconv.ParseInt(string(mapping[1]), 16, 64)
	if err != nil {
		return err
	}
	library, err := elf.Open(string(mapping[2]))
	if err != nil {
		return err
	}
	defer library.Close()
	if library.Class != elf.ELFCLASS64 {
		return errors.New("it is not a 64-bit JVM")
	}
	symbols, err := library.DynamicSymbols()
	v.symbols = map[string]int64{}
	for _, symbol := range symbols {
		v.symbols[symbol.Name] = base + int64(symbol.Value)
	}
	return err
}

// eachRow visits the rows about one C++ type in gHotSpotVMTypes or gHotSpotVMStructs. column returns
// the address of a cell. The JVM exports each table's layout beside it.
func (v *vm) eachRow(table, typeName string, visit func(column func(name string) int64)) {
	exported := func(suffix string) int64 { return v.int64(v.symbols["gHotSpotVM"+table+suffix]) }
	row, stride, nameOffset := exported("s"), exported("EntryArrayStride"), exported("EntryTypeNameOffset")
	for range maxRows {
		switch v.string(v.int64(row + nameOffset)) {
		case "":
			return
		case typeName:
			visit(func(name string) int64 { return row + exported("Entry"+name+"Offset") })
		}
		row += stride
	}
}

func (v *vm) read(address int64, size int) []byte {
	data := make([]byte, size)
	if v.err == nil {
		_, v.err = v.memory.ReadAt(data, address)
	}
	return data
}

func (v *vm) int64(address int64) int64 { return int64(binary.NativeEndian.Uint64(v.read(address, 8))) }

// string reads the start of a C string, which is enough to tell the names that matter here.
func (v *vm) string(address int64) string {
	if address == 0 {
		return ""
	}
	text, _, _ := bytes.Cut(v.read(address, 32), []byte{0})
	return string(text)
}

func (v *vm) setInt64(address, value int64) {
	if v.err == nil {
		_, v.err = v.memory.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(value)), address)
	}
}
