package bolt

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"

	"github.com/ferro-launch/ferro/master/store/internal/seal"
)

// bbolt's file format, version 2.
const (
	magicAndVersion = 2<<32 | 0xED0CDAED

	pageHeader   = 16 // id u64, kind u16, count u16, further pages u32
	metaSize     = 64 // magic u32, version u32, page size u32, _ u32, root u64, _ u64, free list u64, pages u64, transaction u64, checksum u64
	elementSize  = 16 // in a branch: offset u32, key size u32, child u64; in a leaf: flags u32, offset u32, key size u32, value size u32
	bucketHeader = 16 // root u64, sequence u64; if root is 0, a leaf follows

	branchPage = 1
	leafPage   = 2
	bucketFlag = 1
)

var u16, u32, u64 = binary.NativeEndian.Uint16, binary.NativeEndian.Uint32, binary.NativeEndian.Uint64

// A tree reads a bbolt file and trusts none of it. bbolt itself trusts its pages: on damage it faults,
// recurses without end, or silently goes back one transaction.
type tree struct {
	file     []byte
	pageSize uint64
	seen     []bool // for each page in use
	buckets  []entry
}

type entry struct{ key, value []byte }

func readTree(file []byte) (*tree, error) {
	// A meta page's fields lie in one sector, so a crash cannot tear them: both must be sound.
	meta := metaAt(file, 0)
	if meta == nil {
		return nil, seal.Damage("it does not begin as a bbolt file does")
	}
	t := &tree{file: file, pageSize: uint64(u32(meta[8:]))}
	if second := metaAt(file, t.pageSize); second == nil || t.pageSize < pageHeader+metaSize {
		return nil, seal.Damage("page 1 is malformed")
	} else if u64(second[48:]) > u64(meta[48:]) {
		meta = second
	}
	pages := u64(meta[40:])
	if pages > uint64(len(file))/t.pageSize {
		return nil, seal.Damage("it was cut short")
	}
	t.seen = make([]bool, pages)
	return t, t.walk(u64(meta[16:]), bucketFlag, &t.buckets)
}

// metaAt returns the fields of the meta page at offset, or nil if they are not sound.
func metaAt(file []byte, offset uint64) []byte {
	meta := cut(file, offset+pageHeader, metaSize)
	if meta == nil || u64(meta) != magicAndVersion {
		return nil
	}
	sum := fnv.New64a()
	sum.Write(meta[:56])
	if sum.Sum64() != u64(meta[56:]) {
		return nil
	}
	return meta
}

// bucket returns the entries of a top-level bucket in order, and its sequence number.
func (t *tree) bucket(name string) (entries []entry, sequence uint64, err error) {
	for _, b := range t.buckets {
		if string(b.key) != name || len(b.value) < bucketHeader {
			continue
		}
		if root := u64(b.value); root != 0 {
			err = t.walk(root, 0, &entries)
		} else if leaf := b.value[bucketHeader:]; !readLeaf(leaf, 0, &entries) || u64(leaf) != 0 {
			err = seal.Damage("the bucket %q is malformed", name)
		}
		return entries, u64(b.value[8:]), err
	}
	return nil, 0, seal.Damage("the bucket %q is missing", name)
}

// walk appends the entries under a page. All must have the given flags.
func (t *tree) walk(id uint64, flags uint32, entries *[]entry) error {
	malformed := func() error { return seal.Damage("page %d is malformed", id) }
	page := t.claim(id)
	if page == nil {
		return malformed()
	}
	if u16(page[8:]) != branchPage {
		if !readLeaf(page, flags, entries) {
			return malformed()
		}
		return nil
	}
	count := uint64(u16(page[10:]))
	if count == 0 || cut(page, pageHeader, count*elementSize) == nil {
		return malformed()
	}
	for i := range count {
		element, first := page[pageHeader+i*elementSize:], len(*entries)
		if err := t.walk(u64(element[8:]), flags, entries); err != nil {
			return err
		}
		key := cut(element, uint64(u32(element)), uint64(u32(element[4:])))
		if len(*entries) == first || !bytes.Equal(key, (*entries)[first].key) {
			return malformed()
		}
	}
	return nil
}

// claim returns a page with those that it runs over into, or nil if any is out of bounds or was claimed before.
func (t *tree) claim(id uint64) []byte {
	if id < 2 || id >= uint64(len(t.seen)) {
		return nil
	}
	page := t.file[id*t.pageSize:]
	end := id + 1 + uint64(u32(page[12:]))
	if u64(page) != id || end > uint64(len(t.seen)) {
		return nil
	}
	for i := id; i < end; i++ {
		if t.seen[i] {
			return nil
		}
		t.seen[i] = true
	}
	return page[:(end-id)*t.pageSize]
}

// readLeaf appends a leaf's entries, and reports whether they are in bounds and in order.
func readLeaf(page []byte, flags uint32, entries *[]entry) bool {
	if len(page) < pageHeader || u16(page[8:]) != leafPage {
		return false
	}
	count := uint64(u16(page[10:]))
	if cut(page, pageHeader, count*elementSize) == nil {
		return false
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:]
		keySize := uint64(u32(element[8:]))
		both := cut(element, uint64(u32(element[4:])), keySize+uint64(u32(element[12:])))
		if both == nil || keySize == 0 || u32(element) != flags {
			return false
		}
		e := entry{both[:keySize], both[keySize:]}
		if n := len(*entries); n > 0 && bytes.Compare((*entries)[n-1].key, e.key) >= 0 {
			return false
		}
		*entries = append(*entries, e)
	}
	return true
}

// cut returns size bytes at offset, or nil if they are out of bounds.
func cut(b []byte, offset, size uint64) []byte {
	if offset+size > uint64(len(b)) {
		return nil
	}
	return b[offset : offset+size]
}
