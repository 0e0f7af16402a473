package proc

import (
	"fmt"
	"os"
	"testing"
)

// A process may give itself any name.
func FuzzStat(f *testing.F) {
	f.Add("java", 7, ") 1")
	f.Add("a) S 9 (\n", 1, "")
	dir := f.TempDir()
	read := func(t *testing.T, text string) (int, bool) {
		if err := os.WriteFile(dir+"/stat", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadStat(dir).Number(Parent)
	}
	f.Fuzz(func(t *testing.T, name string, parent int, garbage string) {
		if got, ok := read(t, fmt.Sprintf("12 (%s) S %d 12 12 0\n", name, parent)); !ok || got != parent {
			t.Errorf("got %d, %v", got, ok)
		}
		read(t, garbage)
	})
}
