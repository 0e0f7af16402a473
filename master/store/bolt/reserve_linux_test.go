package bolt

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/storetest"
)

// smallDisk returns a folder with 20 MiB of its own.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=20m"); errors.Is(err, syscall.EPERM) {
		t.Skip("only root can mount a small disk")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// fill takes all of the disk's free space, and returns what gives it back.
func fill(t *testing.T, dir string) (free func()) {
	path := dir + "/filler"
	if err := os.WriteFile(path, make([]byte, 21<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	return func() { harness.Must(0, os.Remove(path))(t) }
}

func TestFullDiskRefusesNewWorkAndLosesNone(t *testing.T) {
	dir := smallDisk(t)
	s, records := open(t, dir), storetest.Many(1000, 1000)
	term := storetest.Lead(t, s)
	for range 2 { // The second round needs the reserve that the first made again.
		harness.Must(0, term.Room())(t)
		free := fill(t, dir)
		storetest.Says(t, term.Room(), dir, "free some space")
		storetest.Save(t, term, records...)
		if _, err := os.Stat(dir + "/state.reserve"); err == nil {
			t.Fatal("the reserve was not needed")
		}
		storetest.Says(t, term.Room(), dir, "free some space")
		free()
	}

	free := fill(t, dir)
	storetest.Says(t, term.Save([]store.Record{{Key: records[0].Key}, {Key: "large", Value: make([]byte, 2*reserveSize)}}), dir, "free some space")
	term.End()
	term = storetest.Lead(t, s)
	storetest.Equal(t, term.Records(), records...)
	free()
	storetest.Save(t, term, records[0])
}

func TestLeadOnAFullDisk(t *testing.T) {
	dir := smallDisk(t)
	s := open(t, dir)
	before := storetest.Lead(t, s)
	storetest.Save(t, before, storetest.Put("key", "value"))
	before.End()
	harness.Must(0, os.Remove(dir+"/state.reserve"))(t)
	// With its free pages punched out of the file, even the epoch cannot be stored.
	file := harness.Must(os.OpenFile(dir+"/state.db", os.O_RDWR, 0))(t)
	defer file.Close()
	tree := harness.Must(readTree(harness.Must(os.ReadFile(file.Name()))(t)))(t)
	for id, used := range tree.seen {
		if size := int64(tree.pageSize); id >= 2 && !used {
			harness.Must(0, unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(id)*size, size))(t)
		}
	}
	free := fill(t, dir)
	for range 2 {
		term := storetest.Lead(t, s)
		storetest.Equal(t, term.Records(), storetest.Put("key", "value"))
		storetest.Says(t, term.Room(), "free some space")
		storetest.Says(t, term.Save(storetest.Many(1, 1)), "free some space")
		if term.End(); term.Epoch() <= before.Epoch() {
			t.Fatalf("epoch %d follows %d", term.Epoch(), before.Epoch())
		}
		before = term
	}
	term := storetest.Lead(t, s)
	free()
	harness.Must(0, term.Room())(t)
}

func TestReserveThatCannotBeMade(t *testing.T) {
	dir := t.TempDir()
	obstacle := harness.WriteFile(t, dir+"/state.reserve/obstacle", "")
	term := storetest.Lead(t, open(t, dir))
	storetest.Says(t, term.Room(), "state.reserve")
	harness.Must(0, os.RemoveAll(filepath.Dir(obstacle)))(t)
	harness.Eventually(t, "there is room", func() bool { return term.Room() == nil })
}
