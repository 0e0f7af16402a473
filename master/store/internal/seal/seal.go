// Package seal guards stored values against damage, and against being read in the wrong format.
package seal

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/ferro-launch/ferro/master/store"
)

// The reasons to refuse a store.
var (
	ErrDamaged = errors.New("is damaged")
	ErrNewer   = errors.New("was written by a newer Ferro")
)

// Damage returns an [ErrDamaged] that says what is wrong.
func Damage(format string, args ...any) error {
	return fmt.Errorf("%w (%s)", ErrDamaged, fmt.Sprintf(format, args...))
}

// Refusal adds the store's name and the cure to an [ErrDamaged] or an [ErrNewer]. For any other error it returns nil.
func Refusal(name string, err error) error {
	switch {
	case errors.Is(err, ErrNewer):
		return fmt.Errorf("%s %w: upgrade this master", name, err)
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("%s %w: restore it from a backup, or remove it to start an empty cluster", name, err)
	}
	return nil
}

func checksum(key string, value []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, value)
}

// Wrap returns a copy of value that ends in a checksum of the key and the value.
func Wrap(key string, value []byte) []byte {
	sealed := append(make([]byte, 0, len(value)+crc32.Size), value...)
	return binary.BigEndian.AppendUint32(sealed, checksum(key, value))
}

// Sum returns the checksum that a sealed value ends in, or 0 if it has none.
func Sum(sealed []byte) uint32 {
	if len(sealed) < crc32.Size {
		return 0
	}
	return binary.BigEndian.Uint32(sealed[len(sealed)-crc32.Size:])
}

// Unwrap returns the value within sealed.
func Unwrap(key string, sealed []byte) ([]byte, error) {
	n := len(sealed) - crc32.Size
	if n < 0 || Sum(sealed) != checksum(key, sealed[:n]) {
		return nil, Damage("%.80q fails its checksum", key)
	}
	return sealed[:n], nil
}

// HeadKey is the key of a store's head: in every format, a sealed JSON object with the field "format".
const HeadKey = "head"

// WrapHead seals a head, which is a struct of plain fields.
func WrapHead(head any) []byte {
	text, _ := json.Marshal(head)
	return Wrap(HeadKey, text)
}

// UnwrapHead fills in head, if its format is this one.
func UnwrapHead(sealed []byte, head any) error {
	text, err := Unwrap(HeadKey, sealed)
	if err != nil {
		return err
	}
	var version struct{ Format int }
	if json.Unmarshal(text, &version) == nil && version.Format > store.Format {
		return fmt.Errorf("%w (format %d; this one reads %d)", ErrNewer, version.Format, store.Format)
	}
	if version.Format != store.Format || json.Unmarshal(text, head) != nil {
		return Damage("its head is not Ferro's")
	}
	return nil
}
