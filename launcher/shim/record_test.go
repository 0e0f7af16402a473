package shim

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// An owner may be killed at any moment, and the next then finds what this reader does.
func TestANewRecordNeverLooksLost(t *testing.T) {
	dir := t.TempDir()
	for n := range 500 {
		path := fmt.Sprint(dir, "/", n)
		var reading sync.WaitGroup
		reading.Go(func() {
			text, err := os.ReadFile(path)
			for os.IsNotExist(err) {
				text, err = os.ReadFile(path)
			}
			if len(text) == 0 {
				t.Error("the record is empty", err)
			}
		})
		file, err := lockRecord(path)
		if err != nil {
			t.Fatal(err)
		}
		reading.Wait()
		file.Close()
		if exit := Attach(path).Wait(); !exit.Unstarted || t.Failed() {
			t.Fatalf("got %+v", exit)
		}
	}
}
