// Package sweep decides what to remove from a folder that must not grow for ever.
package sweep

import (
	"context"
	"slices"
	"time"
)

// An Item is a file or a folder that may go.
type Item struct {
	Path string
	Size int64
	Used time.Time
}

// A Policy says how much is kept.
type Policy struct {
	// Interval is the time between sweeps. Nothing that was used so lately is removed.
	Interval, MaxAge time.Duration
	MaxSize          int64
}

// Surplus sorts items, oldest first, and returns the first few: those that must go.
func (p Policy) Surplus(items []Item, now time.Time) []Item {
	slices.SortFunc(items, func(x, y Item) int { return x.Used.Compare(y.Used) })
	var total int64
	for _, item := range items {
		total += item.Size
	}
	for i, item := range items {
		if age := now.Sub(item.Used); age < p.Interval || age < p.MaxAge && total <= p.MaxSize {
			return items[:i]
		}
		total -= item.Size
	}
	return items
}

// Every calls sweep at each interval, until ctx ends.
func (p Policy) Every(ctx context.Context, sweep func()) {
	for ticks := time.Tick(p.Interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			sweep()
		}
	}
}
