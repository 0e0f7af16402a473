package core

// A demand is what an application still wants, of one profile.
type demand struct {
	cores, executors int32 // in all
	grows            bool  // whether it wants one executor on a worker, of any size
	least            room  // one executor
}

// place proposes executors: for each room, the cores of each executor to start there. It takes the
// rooms in order, one step in each when spreading out, and all that fits in each when packing.
func place(d demand, rooms []room, spreadOut bool) [][]int32 {
	plan := make([][]int32, len(rooms))
	step := func(i int) bool {
		r, growing := &rooms[i], d.grows && len(plan[i]) > 0
		if min(d.cores, r.cores) < d.least.cores || !growing && (d.executors == 0 || !r.holds(d.least)) {
			return false
		}
		if !growing {
			plan[i] = append(plan[i], 0)
			d.executors--
			*r = r.minus(room{0, d.least.memoryMiB, d.least.resources})
		}
		plan[i][len(plan[i])-1] += d.least.cores
		d.cores -= d.least.cores
		r.cores -= d.least.cores
		return true
	}
	for progress := true; progress; {
		progress = false
		for i := range rooms {
			for step(i) {
				if progress = true; spreadOut {
					break
				}
			}
		}
	}
	return plan
}
