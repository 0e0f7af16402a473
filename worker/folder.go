package worker

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/launcher/shim"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/worker/core"
)

// folderFormat is the version of all that a folder holds.
const folderFormat = 1

// A folder is the worker's own, which it has locked. It holds:
//
//	worker.json            its identity
//	attempts/OWNER.ID      each attempt that the master has not finished with, as it was given
//	attempts/OWNER.ID.shim that attempt's fate, kept by its shim
//	heard, answered        the leases that those shims watch
//	OWNER/ID/              an attempt's files, with stdout and stderr
//	OWNER/ID.ended         marks such a folder as Ferro's, and free to be removed; its time is that of the end
//	artifacts/             downloads, by digest
//
// Nothing about an attempt is synced, since only a crash of the machine can lose it. That changes the boot, and then no
// record is trusted to say that an attempt never started.
type folder struct {
	*private.Folder
	identity identity
	durable  bool                // whether the identity is saved
	attempts []*protocol.Attempt // those on record when it was opened
}

type identity struct {
	Format       int
	ID, Machine  string
	Boot, Kernel string // as in RegisterWorker, and the kernel's own id that it goes with
	Leader       core.Leader
}

// openFolder with no path takes a folder that is named for the masters' port, since one that served another cluster
// may hold that cluster's running jobs. The host is left out, as it has many spellings.
func openFolder(path string, masters []string, host string, durable bool) (*folder, error) {
	lock := private.Lock
	if path == "" {
		var ports []string
		for _, address := range masters {
			ports = append(ports, address[strings.LastIndex(address, ":")+1:])
		}
		lock, path = private.LockFree, "worker-"+slices.Min(ports)
	}
	locked, err := lock(path)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another with --work-dir", err)
	}
	f := &folder{Folder: locked, durable: durable}
	if err := f.identify(host); err != nil {
		locked.Close()
		return nil, err
	}
	return f, nil
}

func (f *folder) file(name ...string) string {
	return filepath.Join(append([]string{f.Path}, name...)...)
}

func (f *folder) identify(host string) error {
	data, err := os.ReadFile(f.file("worker.json"))
	if err == nil {
		err = json.Unmarshal(data, &f.identity)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is damaged (%w): remove it to start as a new worker", f.file("worker.json"), err)
	} else if f.identity.Format > folderFormat {
		return fmt.Errorf("%s has format %d, and this Ferro knows %d: run the newer Ferro, or choose another --work-dir", f.Path, f.identity.Format, folderFormat)
	}
	if f.attempts, err = f.readAttempts(); err != nil {
		return err
	}
	before := f.identity
	machine, _ := os.Hostname()
	if f.identity.Format = folderFormat; before.ID == "" || before.Machine != machine { // A copy of the folder is another worker.
		f.identity.ID = fmt.Sprintf("worker-%s-%s-%s", time.Now().Format("20060102150405"), host, strings.ToLower(rand.Text()[:6]))
	}
	f.identity.Machine, f.identity.Kernel = machine, bootID()
	missing := os.Mkdir(f.file("attempts"), 0o700) == nil
	if missing || before.Kernel != f.identity.Kernel || before.ID != f.identity.ID {
		f.identity.Boot = rand.Text()
		// The master takes an attempt that is not listed after a new boot for lost.
		f.attempts = slices.DeleteFunc(f.attempts, func(attempt *protocol.Attempt) bool {
			began, _ := shim.Inspect(f.shim(attempt.Key()))
			if !began {
				_ = os.Remove(f.record(attempt.Key()))
			}
			return !began
		})
	}
	if before == f.identity {
		return nil
	}
	return f.saveIdentity()
}

func (f *folder) saveIdentity() error {
	if !f.durable {
		return nil
	}
	data, _ := json.Marshal(f.identity) // It holds only text and numbers.
	draft, err := os.Create(f.file("worker.json.new"))
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.file("worker.json"))
}

func (f *folder) record(key protocol.Key) string {
	return f.file("attempts", fmt.Sprint(key.Owner, ".", key.ID))
}

func (f *folder) shim(key protocol.Key) string { return f.record(key) + ".shim" }

// of returns an attempt's folder.
func (f *folder) of(key protocol.Key) string { return f.file(key.Owner, strconv.Itoa(int(key.ID))) }

func (f *folder) lease(supervised bool) string {
	if supervised {
		return f.file("heard")
	}
	return f.file("answered")
}

// add records an attempt, and makes its folder.
func (f *folder) add(attempt *protocol.Attempt) error {
	data, err := proto.Marshal(attempt)
	if err != nil {
		return err
	}
	return cmp.Or(os.WriteFile(f.record(attempt.Key()), data, 0o600), os.MkdirAll(f.of(attempt.Key()), 0o700))
}

// readAttempts returns those on record. It drops a record that a crash cut short, unless that attempt still runs.
func (f *folder) readAttempts() (attempts []*protocol.Attempt, _ error) {
	entries, _ := os.ReadDir(f.file("attempts"))
	for _, entry := range entries {
		path, attempt := f.file("attempts", entry.Name()), &protocol.Attempt{}
		if record, isShim := strings.CutSuffix(path, ".shim"); isShim {
			if _, err := os.Stat(record); errors.Is(err, fs.ErrNotExist) {
				_ = os.Remove(path)
			}
		} else if data, err := os.ReadFile(path); err == nil && proto.Unmarshal(data, attempt) == nil && f.record(attempt.Key()) == path {
			attempts = append(attempts, attempt)
		} else if _, alive := shim.Inspect(path + ".shim"); alive {
			return nil, fmt.Errorf("%s is damaged, and its job is running: start again when that has ended, at the latest after %s", path, conf.AwayLimit.Key)
		} else if err == nil {
			_ = os.Remove(path)
		}
	}
	return attempts, nil
}

const endedSuffix = ".ended"

// forget turns an attempt's record into the mark that frees its folder.
func (f *folder) forget(key protocol.Key) {
	mark := f.of(key) + endedSuffix
	if os.Rename(f.record(key), mark) != nil {
		_ = os.Remove(f.record(key))
	}
	_ = os.Chtimes(mark, time.Time{}, time.Now())
	_ = os.Remove(f.shim(key))
}

// isMark reports whether the mark beside a folder is the record of that folder's attempt, and so Ferro's.
func (f *folder) isMark(dir string) bool {
	attempt := &protocol.Attempt{}
	data, err := os.ReadFile(dir + endedSuffix)
	return err == nil && proto.Unmarshal(data, attempt) == nil && f.of(attempt.Key()) == dir
}
