// Package artifact keeps files by their digest, and moves them between clients, the master and workers.
// The rules cited here are those of protocol/SPEC.md.
package artifact

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/internal/sweep"
	"github.com/ferro-launch/ferro/protocol"
)

const (
	maxSize  = 16 << 30
	patience = time.Minute
)

var digestForm = lazy.Regexp(`^[0-9a-f]{64}$`)

// A Store is a folder of artifacts. It is safe for concurrent use.
type Store struct {
	dir string
	// Temporary spares it the wait for the disk, since it need not survive a crash.
	Temporary bool
}

// Open returns the store in a folder, which need not exist yet.
func Open(dir string) Store { return Store{dir: dir} }

// Recover removes what a crash left of any transfer. No other process may be receiving one.
func (s Store) Recover() { _ = os.RemoveAll(s.incoming()) }

func (s Store) incoming() string { return filepath.Join(s.dir, ".incoming") }

// Path returns where the store keeps an artifact, and whether it is there. That counts as a use.
func (s Store) Path(a *protocol.Artifact) (string, bool) {
	if !digestForm().MatchString(a.GetDigest()) {
		return "", false
	}
	path := filepath.Join(s.dir, a.Digest)
	sweeping.RLock()
	defer sweeping.RUnlock()
	_ = os.Chtimes(path, time.Time{}, time.Now())
	info, err := os.Stat(path)
	return path, err == nil && info.Size() == a.Size
}

// sweeping keeps an artifact from being removed as it comes into use.
var sweeping sync.RWMutex

// Sweep removes the artifacts that policy has no room for, but for those that are needed.
func (s Store) Sweep(policy sweep.Policy, needed map[string]bool) {
	entries, _ := os.ReadDir(s.dir)
	var unneeded []sweep.Item
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && digestForm().MatchString(entry.Name()) && !needed[entry.Name()] {
			unneeded = append(unneeded, sweep.Item{Path: filepath.Join(s.dir, entry.Name()), Size: info.Size(), Used: info.ModTime()})
		}
	}
	for _, item := range policy.Surplus(unneeded, time.Now()) {
		sweeping.Lock()
		if info, err := os.Stat(item.Path); err == nil && info.ModTime().Equal(item.Used) {
			_ = os.Remove(item.Path)
		}
		sweeping.Unlock()
	}
}

// Policy returns how much of a daemon's store is kept.
func Policy(c *conf.Conf) sweep.Policy {
	return sweep.Policy{Interval: conf.CleanupInterval.Get(c), MaxAge: conf.ArtifactMaxAge.Get(c), MaxSize: int64(conf.ArtifactMaxSize.Get(c))}
}

func check(a *protocol.Artifact) error {
	if !digestForm().MatchString(a.GetDigest()) {
		return errors.New("an artifact's digest is its SHA-256, in lower-case hex")
	}
	return checkSize(a)
}

func checkSize(a *protocol.Artifact) error {
	if a.Size < 0 || a.Size > maxSize {
		return fmt.Errorf("%s has %d bytes, and the limit is 16 GiB: put it where the workers can read it, and name it as local:/PATH", a.Name, a.Size)
	}
	return nil
}

// CheckName applies F3.
func CheckName(name string) error {
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." || strings.Contains(name, "\x00") {
		return fmt.Errorf("%.100q is not a plain file name: give it one with no slash", name)
	}
	return nil
}

// Check refuses files that a job or a command could not be given. One that is missing may be uploaded again.
func (s Store) Check(files ...*protocol.Artifact) error {
	for _, a := range files {
		if err := cmp.Or(check(a), CheckName(a.GetName()), CheckName(cmp.Or(a.GetUnpackAs(), a.GetName()))); err != nil {
			return protocol.Refuse("%v", err)
		} else if _, have := s.Path(a); !have {
			return &protocol.Refusal{Reason: fmt.Sprintf("the master's store lacks %s: upload it first", a.Name), Retry: true}
		}
	}
	return nil
}

// spare is how much of the disk an artifact must leave free, for state and logs.
const spare = 32 << 20

// makeRoom refuses an artifact that would fill the disk.
func (s Store) makeRoom(a *protocol.Artifact) error {
	var disk unix.Statfs_t
	if err := os.MkdirAll(s.incoming(), 0o700); err != nil {
		return err
	} else if unix.Statfs(s.dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail < uint64(a.Size+spare)/uint64(disk.Bsize) {
		return fmt.Errorf("the disk of %s is too full for %s, which has %d bytes: free some space", s.dir, a.Name, a.Size)
	}
	return nil
}

// receive applies F1 to the chunks on a stream.
func (s Store) receive(a *protocol.Artifact, stream *protocol.Stream) error {
	file, err := os.CreateTemp(s.incoming(), "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(stream.Reader(patience), a.Size+1))
	if err != nil {
		return err
	} else if size != a.Size || hex.EncodeToString(hash.Sum(nil)) != a.Digest {
		return protocol.Refuse("%s does not match its digest: try again when nothing is writing to it", a.Name)
	}
	flush := (*os.File).Sync
	if s.Temporary {
		flush = func(*os.File) error { return nil }
	}
	if err := errors.Join(file.Chmod(0o500), flush(file), file.Close()); err != nil {
		return err
	}
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return cmp.Or(os.Rename(file.Name(), filepath.Join(s.dir, a.Digest)), flush(dir))
}

// Serve handles a stream that began with first, and reports whether it was an artifact stream.
func (s Store) Serve(stream *protocol.Stream, first proto.Message) bool {
	var err error
	switch m := first.(type) {
	case *protocol.PutArtifact:
		if _, have := s.Path(m.Artifact); !have { // F2
			if err = check(m.Artifact); err == nil {
				err = s.makeRoom(m.Artifact)
			}
			if err == nil {
				_ = stream.Send(&protocol.ArtifactWanted{})
				err = s.receive(m.Artifact, stream)
			}
		}
		if err == nil {
			_ = stream.Send(&protocol.Ack{})
		}
	case *protocol.GetArtifact:
		path, _ := s.Path(m.Artifact)
		var file *os.File
		if file, err = os.Open(path); err == nil {
			defer file.Close()
			_ = stream.SendAll(file)
		}
	default:
		return false
	}
	if err != nil {
		_ = stream.Send(protocol.Refuse("the master's store: %v", err))
	}
	return true
}

// Download copies an artifact from a master's store to this one.
func (s Store) Download(session *protocol.Session, a *protocol.Artifact) error {
	if err := check(a); err != nil {
		return protocol.Refuse("%v", err)
	} else if err := s.makeRoom(a); err != nil {
		return protocol.Refuse("%v", err)
	}
	stream, err := session.Request(&protocol.GetArtifact{Artifact: a})
	if err != nil {
		return err
	}
	defer stream.Close()
	return s.receive(a, stream)
}
