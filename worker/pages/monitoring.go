package pages

import "github.com/ferro-launch/ferro/internal/monitor"

// describe returns /json/, in Spark's shape. A worker is not told an application's name or user, and a command
// may hold secrets, so those are empty.
func (v view) describe() monitor.Object {
	executors := map[bool][]monitor.Object{false: {}, true: {}} // by whether they have ended
	for _, a := range v.Attempts {
		if !isExecutor(a) {
			continue
		}
		needs := []monitor.Object{}
		for _, r := range a.Resources {
			needs = append(needs, monitor.Object{"name": r.Name, "amount": len(r.Addresses)})
		}
		executors[a.State.Final()] = append(executors[a.State.Final()], monitor.Object{
			"id": a.Id, "appid": a.Owner, "memory": a.MemoryMib, "resources": monitor.Resources(a.Resources),
			"appdesc": monitor.Object{
				"name": "", "user": "", "command": "", "cores": 0,
				"memoryperexecutor": a.MemoryMib, "memoryperslave": a.MemoryMib, "resourcesperexecutor": needs, "resourcesperslave": needs,
			},
		})
	}
	return monitor.Object{
		"id": v.Id, "masterurl": v.MasterURL, "masterwebuiurl": v.MasterPage,
		"cores": v.Cores, "coresused": v.CoresUsed, "memory": v.MemoryMib, "memoryused": v.MemoryUsedMib,
		"resources": monitor.Resources(v.Resources), "resourcesused": monitor.Resources(v.ResourcesUsed),
		"executors": executors[false], "finishedexecutors": executors[true],
	}
}

func (v view) gauges() monitor.Gauges {
	return monitor.Gauges{
		"worker.executors": v.Executors,
		"worker.coresUsed": v.CoresUsed, "worker.coresFree": v.Cores - v.CoresUsed,
		"worker.memUsed_MB": v.MemoryUsedMib, "worker.memFree_MB": v.MemoryMib - v.MemoryUsedMib,
	}
}

func (v view) measure(m *monitor.Metrics) {
	m.AddFlag("worker_registered", "Whether a master has accepted this worker.", v.Registered)
	m.Add("worker_drivers", "Live attempts of submissions.", v.Drivers)
	m.Add("worker_executors", "Live attempts of applications.", v.Executors)
	m.Add("worker_cores", "Cores that the worker offers.", int64(v.Cores))
	m.Add("worker_cores_used", "Those that attempts hold.", int64(v.CoresUsed))
	m.Add("worker_memory_bytes", "Memory that the worker offers.", v.MemoryMib<<20)
	m.Add("worker_memory_used_bytes", "That which attempts hold.", v.MemoryUsedMib<<20)
}
