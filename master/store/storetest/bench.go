package storetest

import (
	"fmt"
	"testing"

	"github.com/ferro-launch/ferro/master/store"
)

// BenchmarkLead times a term's start on an empty store, and then on a large one.
func BenchmarkLead(b *testing.B, s store.Store) {
	for _, count := range []int{0, 100_000} {
		term := Lead(b, s)
		Save(b, term, Many(count, 300)...)
		term.End()
		b.Run(fmt.Sprint(count, " records"), func(b *testing.B) {
			for b.Loop() {
				term, err := s.Lead(b.Context())
				if err != nil {
					b.Fatal(err)
				}
				term.End()
			}
		})
	}
}

// BenchmarkSave times a small batch.
func BenchmarkSave(b *testing.B, s store.Store) {
	term, records := Lead(b, s), Many(1000, 300)
	for i := 0; b.Loop(); i = (i + 4) % len(records) {
		Save(b, term, records[i:i+4]...)
	}
}
