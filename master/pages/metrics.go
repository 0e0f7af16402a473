package pages

import (
	"fmt"
	"net/http"

	"github.com/ferro-launch/ferro/internal/monitor"
	"github.com/ferro-launch/ferro/protocol"
)

// measured returns the status that metrics count, with at most limit of each kind of job. A standby's is empty, as in
// Spark, so that a sum over the masters counts the cluster once.
func (d door) measured(r *http.Request, limit int32) (*protocol.Status, error) {
	if d.hub.Leading() != nil {
		return &protocol.Status{}, nil
	}
	return d.status(r, &protocol.GetStatus{Limit: max(limit, 1)})
}

func (d door) metrics(r *http.Request, m *monitor.Metrics) error {
	status, err := d.measured(r, 0)
	if err != nil {
		return err
	}
	workers, draining := map[string]int32{}, int64(0)
	for _, w := range status.Workers {
		if workers[w.State.String()]++; alive(w) && w.Draining {
			draining++
		}
	}
	c := capacityOf(status.Workers, alive)
	m.AddFlag("master_leader", "Whether this master leads.", d.hub.Leading() == nil)
	m.AddStates("master_workers", "Workers that the master knows.", protocol.Worker_State_name, workers)
	m.AddStates("master_submissions", "Submissions that the master remembers.", protocol.Submission_State_name, status.SubmissionCounts)
	m.AddStates("master_applications", "Applications that the master remembers.", protocol.Application_State_name, status.ApplicationCounts)
	m.Add("master_workers_draining", "Workers that are alive, and take no new attempt.", draining)
	m.Add("master_cores", "Cores of the workers that are alive.", c.Cores)
	m.Add("master_cores_used", "Those that attempts hold.", c.CoresUsed)
	m.Add("master_memory_bytes", "Memory of the workers that are alive.", c.MemoryMib<<20)
	m.Add("master_memory_used_bytes", "That which attempts hold.", c.MemoryUsedMib<<20)
	return nil
}

func liveApplications(status *protocol.Status) (live int32) {
	for state, count := range status.ApplicationCounts {
		if !protocol.Application_State(protocol.Application_State_value[state]).Final() {
			live += count
		}
	}
	return live
}

func (d door) masterGauges(r *http.Request) (monitor.Gauges, error) {
	status, err := d.measured(r, 0)
	if err != nil {
		return nil, err
	}
	return monitor.Gauges{
		"master.workers": len(status.Workers), "master.aliveWorkers": capacityOf(status.Workers, open).Workers,
		"master.apps": liveApplications(status), "master.waitingApps": status.ApplicationCounts[protocol.Application_WAITING.String()],
	}, nil
}

func (d door) applicationGauges(r *http.Request) (monitor.Gauges, error) {
	status, err := d.measured(r, 0)
	if err == nil {
		status, err = d.measured(r, liveApplications(status))
	}
	gauges, starts := monitor.Gauges{}, map[int64]bool{}
	for _, a := range status.GetApplications() {
		if a.State.Final() {
			continue
		}
		start := a.StartUnixMs
		for starts[start] { // Two series of one name would spoil the scrape.
			start++
		}
		starts[start] = true
		prefix := fmt.Sprintf("application.%s.%d.", a.Name, start)
		gauges[prefix+"status"], gauges[prefix+"cores"], gauges[prefix+"runtime_ms"] = sparkState(a.State.String()), a.Cores, runtimeMs(a)
	}
	return gauges, err
}
