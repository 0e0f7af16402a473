package protocol

import (
	"cmp"
	"fmt"
)

// Final reports whether an attempt in this state has ended.
func (s Attempt_State) Final() bool { return s >= Attempt_EXITED }

// A Key names an attempt within a cluster.
type Key struct {
	Owner string
	ID    int32
}

// Key returns the attempt's key.
func (a *Attempt) Key() Key { return Key{a.GetOwner(), a.GetId()} }

// String returns OWNER/ID. For a driver's attempt, that is also the id of its launch.
func (k Key) String() string { return fmt.Sprintf("%s/%d", k.Owner, k.ID) }

// Compare orders keys by their owners, and then their ids.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Owner, other.Owner), cmp.Compare(k.ID, other.ID))
}

// Size returns what the attempt takes of its worker.
func (a *Attempt) Size() *Size {
	return &Size{Cores: a.Cores, MemoryMib: a.MemoryMib, Resources: Count(a.Resources)}
}

// Count returns how many addresses each resource has, or nil for none.
func Count(resources []*Resource) (counts map[string]int32) {
	for _, r := range resources {
		if counts == nil {
			counts = map[string]int32{}
		}
		counts[r.Name] += int32(len(r.Addresses))
	}
	return counts
}

// Arguments returns an executor's arguments, with the placeholders of SPEC.md filled.
func (s *StartAttempt) Arguments() (args []string) {
	a := s.Attempt
	values := map[string]string{
		"{{APP_ID}}": a.Owner, "{{EXECUTOR_ID}}": fmt.Sprint(a.Id), "{{HOSTNAME}}": a.Host,
		"{{CORES}}": fmt.Sprint(a.Cores), "{{RESOURCE_PROFILE_ID}}": fmt.Sprint(a.Profile),
	}
	for _, arg := range s.Command.GetArguments() {
		if arg == "{{WORKER_URL}}" && len(args) > 0 {
			args = args[:len(args)-1]
		} else {
			args = append(args, cmp.Or(values[arg], arg))
		}
	}
	return args
}
