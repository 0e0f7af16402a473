package pages

import "github.com/ferro-launch/ferro/protocol"

// A capacity is the sum of some workers.
type capacity struct {
	Workers, Cores, CoresUsed, MemoryMib, MemoryUsedMib int64
}

func capacityOf(workers []*protocol.Worker, counts func(*protocol.Worker) bool) (c capacity) {
	for _, w := range workers {
		if counts(w) {
			c.Workers++
			c.Cores, c.CoresUsed = c.Cores+int64(w.Cores), c.CoresUsed+int64(w.CoresUsed)
			c.MemoryMib, c.MemoryUsedMib = c.MemoryMib+w.MemoryMib, c.MemoryUsedMib+w.MemoryUsedMib
		}
	}
	return c
}

func alive(w *protocol.Worker) bool { return w.State == protocol.Worker_ALIVE }

// open reports whether a worker takes new attempts. Only such a one is alive to Spark.
func open(w *protocol.Worker) bool { return alive(w) && !w.Draining }

// workerState is as `ferro status` shows it.
func workerState(w *protocol.Worker) string {
	if alive(w) && w.Draining {
		return "DRAINING"
	}
	return w.State.String()
}
