// Bench measures Ferro beside its peers. They alternate within one run, and results are checked. It prints a
// Markdown table. Run it through bin/bench, which installs the peers and cuts them off from the network.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A row is one piece of work. prepare returns how each peer does it, and last how Ferro does.
type row struct {
	name    string
	target  float64 // the least ratio, or 0 for none
	long    bool    // It is run three times at most.
	prepare func(*bench) []side
}

// A side does a row's work once, and returns what that cost. Less is better.
type side struct {
	name    string
	measure func() figure
}

// A figure is a time, or else an amount of memory.
type figure struct {
	value    float64 // seconds or bytes
	isMemory bool
}

func since(start time.Time) figure { return figure{value: time.Since(start).Seconds()} }

// timed returns a side whose cost is the time that work takes.
func timed(name string, work func()) side {
	return side{name, func() figure {
		start := time.Now()
		work()
		return since(start)
	}}
}

func main() {
	runs := flag.Int("runs", 9, "how often to measure each side")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: bin/bench [-runs N] [PATTERN]\nPATTERN picks rows by name.")
		flag.PrintDefaults()
	}
	flag.Parse()
	chosen, err := regexp.Compile("(?i)" + flag.Arg(0))
	if err != nil || *runs < 1 {
		flag.Usage()
		os.Exit(2)
	}
	fmt.Println("| Work | Peer | Ferro | Ratio | Target |\n|---|---|---|---|---|")
	for _, r := range slices.Concat(jobRows(), commandRows, peerRows, scaleRows) {
		if chosen.MatchString(r.name) {
			measure(r, *runs)
		}
	}
}

func measure(r row, runs int) {
	b := newBench()
	defer b.close()
	sides, first := r.prepare(b), -1 // The first round fills the page cache, and is not counted.
	if r.long {
		runs = min(runs, 3)
	}
	if b.needsNoWarmUp {
		first = 0
	}
	figures := make([][]figure, len(sides))
	for run := first; run < runs; run++ {
		for turn := range sides {
			at := (turn + run + 1) % len(sides)
			b.settle()
			if cost := sides[at].measure(); run >= 0 {
				figures[at] = append(figures[at], cost)
			}
		}
	}
	own, best := figures[len(sides)-1], 0.0
	var peers []string
	for at, peer := range sides[:len(sides)-1] {
		peers, best = append(peers, peer.name+" "+summary(figures[at])), min(cmp.Or(best, median(figures[at])), median(figures[at]))
	}
	ratio, target := "", ""
	if best > 0 {
		ratio = fmt.Sprintf("%.2fx", best/median(own))
	}
	if r.target > 0 {
		if target = fmt.Sprintf("%.3gx", r.target); best/median(own) < r.target {
			target += ", **missed**"
		}
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", r.name, strings.Join(peers, "; "), strings.TrimSuffix(summary(own)+"; "+b.note, "; "), ratio, target)
}

func values(figures []figure) (sorted []float64) {
	for _, f := range figures {
		sorted = append(sorted, f.value)
	}
	slices.Sort(sorted)
	return sorted
}

func median(figures []figure) float64 {
	sorted := values(figures)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// summary gives the median and the range.
func summary(figures []figure) string {
	unit, name, digits := 1.0, "s", 2
	switch middle := median(figures); {
	case figures[0].isMemory:
		unit, name, digits = 1e6, "MB", 0
	case middle < 1e-3:
		unit, name, digits = 1e-6, "µs", 0
	case middle < 0.5:
		unit, name, digits = 1e-3, "ms", 1
	}
	in := func(value float64) string { return fmt.Sprintf("%.*f", digits, value/unit) }
	sorted, text := values(figures), in(median(figures))+" "+name
	if len(sorted) > 1 {
		text += fmt.Sprintf(" (%s–%s)", in(sorted[0]), in(sorted[len(sorted)-1]))
	}
	return text
}
