package conf

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Size is an amount of memory or disk, in bytes.
type Size int64

// Multiples of a byte.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

// String writes the size exactly, in the largest unit that the JVM also reads.
func (s Size) String() string {
	for i, scale := range []Size{GiB, MiB, KiB} {
		if s != 0 && s%scale == 0 {
			return fmt.Sprintf("%d%c", s/scale, "gmk"[i])
		}
	}
	return strconv.FormatInt(int64(s), 10)
}

// MiB returns the size in whole mebibytes.
func (s Size) MiB() int64 { return int64(s / MiB) }

var sizeSuffixes = map[string]Size{
	"": MiB, "b": 1, "k": KiB, "kb": KiB, "m": MiB, "mb": MiB,
	"g": GiB, "gb": GiB, "t": TiB, "tb": TiB, "p": PiB, "pb": PiB,
}

// ParseSize reads a size as Spark writes memory: a bare number counts MiB.
func ParseSize(text string) (Size, error) {
	if size, ok := scaled(text, sizeSuffixes); ok {
		return size, nil
	}
	return 0, errors.New("give a whole, positive amount of memory, such as 512m or 2g")
}

func parseBytes(text string) (Size, error) {
	if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && n > 0 {
		return Size(n), nil
	}
	return ParseSize(text)
}

var durationSuffixes = map[string]time.Duration{
	"": time.Second, "us": time.Microsecond, "ms": time.Millisecond, "s": time.Second,
	"m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// ParseDuration reads a time as Spark writes it (a bare number counts seconds), or as Go does.
func ParseDuration(text string) (time.Duration, error) {
	if d, ok := scaled(text, durationSuffixes); ok {
		return d, nil
	}
	if d, err := time.ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	return 0, errors.New("give a positive time, such as 500ms, 30s or 2h")
}

// scaled reads a positive whole number and its suffix.
func scaled[T ~int64](text string, suffixes map[string]T) (T, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	suffix := strings.TrimLeft(text, "0123456789")
	n, err := strconv.ParseInt(strings.TrimSuffix(text, suffix), 10, 64)
	scale, known := suffixes[suffix]
	if err != nil || !known || n <= 0 || n > math.MaxInt64/int64(scale) {
		return 0, false
	}
	return T(n) * scale, true
}

// List splits a value at its commas, and drops blanks around and between the items.
func List(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

var (
	text       = unit[string]{"text", func(s string) (string, error) { return s, nil }}
	size       = unit[Size]{"size", ParseSize}
	byteSize   = unit[Size]{"size, in bytes if bare", parseBytes}
	sizeOrZero = unit[Size]{"size, in bytes if bare", func(s string) (Size, error) {
		if strings.TrimSpace(s) == "0" {
			return 0, nil
		}
		return parseBytes(s)
	}}
	duration     = unit[time.Duration]{"time", ParseDuration}
	masterURL    = unit[MasterURL]{"master URL", ParseMasterURL}
	javaOptions  = unit[[]string]{"JVM options", parseDriverOptions}
	networks     = unit[[]netip.Prefix]{"networks", parseNetworks}
	recoveryMode = unit[string]{"text", func(s string) (string, error) {
		if mode := strings.ToUpper(strings.TrimSpace(s)); mode == "ZOOKEEPER" || mode == "CUSTOM" {
			return "", errors.New("masters fail over through etcd, and one alone recovers with no setting: remove this, and see --etcd in docs/faults.md")
		}
		return s, nil
	}}
	boolean     = unit[bool]{"true or false", parseBool}
	integer     = between("number", math.MinInt32, math.MaxInt32, "give a whole number")
	count       = between("number", 1, math.MaxInt32, "give a whole number above 0")
	countOrZero = between("number", 0, math.MaxInt32, "give a whole number, 0 or more")
	port        = between("port", 0, math.MaxUint16, "give a port from 1 to 65535, or 0 for any free one")
)

func between(name string, low, high int, cure string) unit[int] {
	return unit[int]{name, func(s string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(s))
		if err != nil || n < low || n > high {
			return 0, errors.New(cure)
		}
		return n, nil
	}}
}

func oneOf(choices ...string) unit[string] {
	name := strings.Join(choices, " or ")
	return unit[string]{name, func(s string) (string, error) {
		if slices.Contains(choices, s) {
			return s, nil
		} else if upper := strings.ToUpper(s); slices.Contains(choices, upper) {
			return upper, nil
		}
		return "", errors.New("give " + name)
	}}
}

func parseBool(s string) (bool, error) {
	b, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(s)))
	if err != nil {
		return false, errors.New("give true or false")
	}
	return b, nil
}

func parseNetworks(text string) (networks []netip.Prefix, err error) {
	for _, item := range List(text) {
		network, err := netip.ParsePrefix(item)
		if address, notOne := netip.ParseAddr(item); notOne == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, errors.New("give addresses or networks, separated by commas, such as 10.1.0.0/16,192.168.1.7")
		}
		networks = append(networks, network)
	}
	return networks, nil
}
