package pages

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/internal/monitor"
	"github.com/ferro-launch/ferro/protocol"
)

// These types are the items of /json/, whose fields are Spark's.
type (
	workerJSON struct {
		ID            string         `json:"id"`
		Host          string         `json:"host"`
		Port          int32          `json:"port"`
		WebUIAddress  string         `json:"webuiaddress"`
		Cores         int32          `json:"cores"`
		CoresUsed     int32          `json:"coresused"`
		CoresFree     int32          `json:"coresfree"`
		Memory        int64          `json:"memory"`
		MemoryUsed    int64          `json:"memoryused"`
		MemoryFree    int64          `json:"memoryfree"`
		Resources     monitor.Object `json:"resources"`
		ResourcesUsed monitor.Object `json:"resourcesused"`
		ResourcesFree monitor.Object `json:"resourcesfree"`
		State         string         `json:"state"`
		LastHeartbeat int64          `json:"lastheartbeat"`
	}
	applicationJSON struct {
		ID                   string           `json:"id"`
		StartTime            int64            `json:"starttime"`
		Name                 string           `json:"name"`
		Cores                int32            `json:"cores"`
		User                 string           `json:"user"`
		MemoryPerExecutor    int64            `json:"memoryperexecutor"`
		MemoryPerSlave       int64            `json:"memoryperslave"`
		ResourcesPerExecutor []monitor.Object `json:"resourcesperexecutor"`
		ResourcesPerSlave    []monitor.Object `json:"resourcesperslave"`
		SubmitDate           string           `json:"submitdate"`
		State                string           `json:"state"`
		Duration             int64            `json:"duration"`
		OutcomeKnown         *bool            `json:"outcomeknown,omitempty"` // Ferro's own, once it has ended
	}
	driverJSON struct {
		ID         string   `json:"id"`
		StartTime  int64    `json:"starttime,string"`
		State      string   `json:"state"`
		Cores      int32    `json:"cores"`
		Memory     int64    `json:"memory"`
		Resources  struct{} `json:"resources"`
		SubmitDate string   `json:"submitdate"`
		Worker     string   `json:"worker"`
		MainClass  string   `json:"mainclass"`
	}
)

// state serves /json/, and /json/FIELD.
func (d door) state(w http.ResponseWriter, r *http.Request) error {
	field := strings.TrimSuffix(r.PathValue("field"), "/")
	state := monitor.Object{"url": d.url, "status": "ALIVE"}
	if d.hub.Leading() != nil {
		state["status"] = "STANDBY"
	}
	if state[field] == nil { // Those two need no leader.
		request := &protocol.GetStatus{Limit: 1}
		if field == "" || strings.HasSuffix(field, "apps") || strings.HasSuffix(field, "drivers") {
			request.Limit = 0
		}
		status, err := d.status(r, request)
		if err != nil {
			return err
		}
		maps.Copy(state, describeCluster(status))
	}
	if field != "" {
		value, known := state[field]
		if !known {
			value = "" // as in Spark
		}
		state = monitor.Object{field: value}
	}
	monitor.WriteJSON(w, state)
	return nil
}

func (d door) utilization(w http.ResponseWriter, r *http.Request) error {
	status, err := d.status(r, &protocol.GetStatus{Limit: 1})
	if err != nil {
		return err
	}
	percent := func(used, all int64) int64 {
		if all == 0 {
			return 100
		}
		return 100 * used / all
	}
	c := capacityOf(status.Workers, open)
	monitor.WriteJSON(w, monitor.Object{
		"waitingDrivers": status.SubmissionCounts[protocol.Submission_SUBMITTED.String()],
		"cores":          c.Cores, "coresused": c.CoresUsed, "coresutilization": percent(c.CoresUsed, c.Cores),
		"memory": c.MemoryMib, "memoryused": c.MemoryUsedMib, "memoryutilization": percent(c.MemoryUsedMib, c.MemoryMib),
	})
	return nil
}

func describeCluster(status *protocol.Status) monitor.Object {
	workers, resources, resourcesUsed := []workerJSON{}, []monitor.Object{}, []monitor.Object{}
	for _, w := range status.Workers {
		described := describeWorker(w)
		if workers = append(workers, described); open(w) {
			resources, resourcesUsed = append(resources, described.Resources), append(resourcesUsed, described.ResourcesUsed)
		}
	}
	apps, drivers := map[bool][]applicationJSON{false: {}, true: {}}, map[bool][]driverJSON{false: {}, true: {}} // by whether they have ended
	for _, a := range status.Applications {
		apps[a.State.Final()] = append(apps[a.State.Final()], describeApplication(a))
	}
	for _, s := range status.Submissions {
		drivers[s.State.Final()] = append(drivers[s.State.Final()], describeSubmission(s))
	}
	slices.Reverse(apps[true]) // Spark lists the latest last.
	slices.Reverse(drivers[true])
	c := capacityOf(status.Workers, open)
	return monitor.Object{
		"workers": workers, "aliveworkers": c.Workers, "resources": resources, "resourcesused": resourcesUsed,
		"cores": c.Cores, "coresused": c.CoresUsed, "memory": c.MemoryMib, "memoryused": c.MemoryUsedMib,
		"activeapps": apps[false], "completedapps": apps[true], "activedrivers": drivers[false], "completeddrivers": drivers[true],
	}
}

func describeWorker(w *protocol.Worker) workerJSON {
	return workerJSON{
		ID: w.Id, Host: w.Host, Port: w.WebPort, WebUIAddress: workerURL(w), State: sparkState(workerState(w)), LastHeartbeat: w.HeardUnixMs,
		Cores: w.Cores, CoresUsed: w.CoresUsed, CoresFree: w.Cores - w.CoresUsed,
		Memory: w.MemoryMib, MemoryUsed: w.MemoryUsedMib, MemoryFree: w.MemoryMib - w.MemoryUsedMib,
		Resources: monitor.Resources(w.Resources), ResourcesUsed: monitor.Resources(w.ResourcesUsed), ResourcesFree: monitor.Resources(w.Resources, w.ResourcesUsed...),
	}
}

func describeApplication(a *protocol.Application) applicationJSON {
	resources := []monitor.Object{}
	for _, name := range slices.Sorted(maps.Keys(a.ExecutorResources)) {
		resources = append(resources, monitor.Object{"name": name, "amount": a.ExecutorResources[name]})
	}
	described := applicationJSON{
		ID: a.Id, Name: a.Name, User: a.User, State: sparkState(a.State.String()), Cores: a.Cores,
		StartTime: a.StartUnixMs, SubmitDate: javaDate(a.StartUnixMs), Duration: runtimeMs(a),
		MemoryPerExecutor: a.ExecutorMemoryMib, MemoryPerSlave: a.ExecutorMemoryMib, ResourcesPerExecutor: resources, ResourcesPerSlave: resources,
	}
	if a.State == protocol.Application_ENDED && a.Reason != "" { // Ferro started it, so it must not pass for finished.
		described.State = "UNKNOWN"
	}
	if a.State.Final() {
		described.OutcomeKnown = new(a.State != protocol.Application_ENDED)
	}
	return described
}

func describeSubmission(s *protocol.Submission) driverJSON {
	return driverJSON{
		ID: s.Id, State: s.State.String(), StartTime: s.SubmitUnixMs, SubmitDate: javaDate(s.SubmitUnixMs),
		Cores: s.Cores, Memory: s.MemoryMib, Worker: cmp.Or(s.WorkerId, "None"), MainClass: s.MainClass,
	}
}

// sparkState returns Spark's nearest word for the state of a worker or an application.
func sparkState(state string) string {
	switch state {
	case "DRAINING":
		return "DECOMMISSIONED"
	case "AWAY":
		return "UNKNOWN"
	case "LOST":
		return "DEAD"
	case "STOPPING": // Its outcome is still to come.
		return "RUNNING"
	case "ENDED":
		return "FINISHED"
	}
	return state
}

func runtimeMs(a *protocol.Application) int64 {
	return cmp.Or(a.EndUnixMs, time.Now().UnixMilli()) - a.StartUnixMs
}

func javaDate(unixMs int64) string {
	return time.UnixMilli(unixMs).Format("Mon Jan 02 15:04:05 MST 2006")
}
