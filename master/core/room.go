package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// A room is an amount of what workers offer. Its map is never changed.
type room struct {
	cores     int32
	memoryMiB int64
	resources map[string]int32
}

func roomOf(size *protocol.Size) room {
	return room{size.GetCores(), size.GetMemoryMib(), size.GetResources()}
}

// valid reports whether an attempt can have this size.
func (r room) valid() bool {
	return r.cores > 0 && r.memoryMiB > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(r.resources)), func(n int32) bool { return n < 0 })
}

func (r room) holds(need room) bool {
	if r.cores < need.cores || r.memoryMiB < need.memoryMiB {
		return false
	}
	for name, count := range need.resources {
		if r.resources[name] < count {
			return false
		}
	}
	return true
}

func (r room) plus(other room) room  { return r.add(other, 1) }
func (r room) minus(other room) room { return r.add(other, -1) }

func (r room) add(other room, times int32) room {
	sum := room{r.cores + times*other.cores, r.memoryMiB + int64(times)*other.memoryMiB, r.resources}
	if len(other.resources) > 0 {
		sum.resources = map[string]int32{}
		maps.Copy(sum.resources, r.resources)
		for name, count := range other.resources {
			sum.resources[name] += times * count
		}
	}
	return sum
}

func (r room) String() string {
	parts := []string{fmt.Sprint(r.cores, " cores"), (conf.Size(r.memoryMiB) * conf.MiB).String()}
	if r.cores == 1 {
		parts[0] = "1 core"
	}
	for _, name := range slices.Sorted(maps.Keys(r.resources)) {
		parts = append(parts, fmt.Sprint(r.resources[name], " ", name))
	}
	last := len(parts) - 1
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}
