package shim

import (
	"cmp"
	"encoding/json"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// attachedPoll is how often a process that is not the shim's parent looks whether it has ended.
const attachedPoll = 50 * time.Millisecond

// A record is what a shim that outlives its owner keeps in its file. It holds that file's lock for as long as it
// lives, so its id is never taken for another process's. A later release reads it, so its fields keep their names.
type record struct {
	Pid  int // written before the command starts
	Exit *Exit
}

// lockRecord makes the file for a new shim. It appears whole, since an empty one means that a command may have run.
func lockRecord(path string) (*os.File, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, &os.PathError{Op: "create", Path: path, Err: os.ErrExist}
	}
	file, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err = cmp.Or(unix.Flock(int(file.Fd()), unix.LOCK_EX), record{}.save(file)); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// save overwrites the file in place. The text only grows, and its one block is there already, so that an exit
// status is kept even on a full disk.
func (r record) save(file *os.File) error {
	if file == nil {
		return nil
	}
	data, _ := json.Marshal(r) // It holds only numbers.
	_, err := file.WriteAt(data, 0)
	return err
}

// readRecord returns a shim's record, and whether that shim is alive.
func readRecord(path string) (r record, alive bool) {
	file, err := os.Open(path)
	if err != nil {
		return r, false
	}
	defer file.Close()
	alive = unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
	if json.NewDecoder(file).Decode(&r) != nil && !alive { // The command may have run.
		r.Exit = &Exit{Lost: true}
	}
	return r, alive
}

// Inspect reports whether the record at path says that its shim began, and whether that shim is alive.
func Inspect(path string) (began, alive bool) {
	r, alive := readRecord(path)
	return r.Pid != 0, alive
}

// outcome returns what the record of a shim that has gone says.
func (r record) outcome() Exit {
	if r.Exit != nil {
		return *r.Exit
	}
	return Exit{Unstarted: r.Pid == 0, Lost: r.Pid != 0}
}

// Attach takes over the command whose [Spec.Record] is at path, and which may have ended, or never started. It can
// be stopped and waited for.
func Attach(path string) *Process {
	first, _ := readRecord(path)
	if first.outcome().Unstarted {
		first.Pid = 0
	}
	p, stop := &Process{Pid: first.Pid, done: make(chan struct{})}, make(chan struct{}, 1)
	p.request = func(request) {
		select {
		case stop <- struct{}{}:
		default:
		}
	}
	go func() {
		defer close(p.done)
		for ; ; time.Sleep(attachedPoll) { // A shim that was still waiting for its orders exits at once.
			r, alive := readRecord(path)
			if !alive {
				if p.exit = r.outcome(); p.exit.Lost {
					killOrphans(path)
				}
				return
			} else if r.Pid != 0 && len(stop) > 0 {
				<-stop
				_ = syscall.Kill(r.Pid, syscall.SIGTERM)
			}
		}
	}()
	return p
}

// A Lease ends a command whose owner stops renewing it. The owner renews all that share a file by setting its time.
type Lease struct {
	Path   string
	Length time.Duration // 0 for no lease
	// Strict makes it run from the time that the file shows, by the wall clock too, so that time asleep counts. The
	// command then gets no grace period, since another may be about to take its place.
	Strict bool
}

// Renew sets the time of a lease's file.
func Renew(path string, at time.Time) error {
	err := os.Chtimes(path, at, at)
	if os.IsNotExist(err) && os.WriteFile(path, nil, 0o600) == nil {
		return os.Chtimes(path, at, at)
	}
	return err
}

// watch returns a function that reports whether the lease has lapsed. It must be called often.
func (l Lease) watch() func() bool {
	var shown time.Time
	changed := time.Now()
	file, _ := os.Open(l.Path) // A new file at that path would be another owner's.
	return func() bool {
		if info, err := file.Stat(); err == nil && !info.ModTime().Equal(shown) {
			shown, changed = info.ModTime(), time.Now()
		}
		return l.Length > 0 && (time.Since(changed) > l.Length || l.Strict && time.Since(shown) > l.Length)
	}
}

// interval is how often a shim looks at its lease.
func (l Lease) interval() time.Duration { return min(l.Length/20, time.Second) }
