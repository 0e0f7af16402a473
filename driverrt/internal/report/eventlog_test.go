package report

import (
	"strings"
	"testing"

	h "github.com/ferro-launch/ferro/internal/harness"
)

func TestAnEventLogReplacesNoOther(t *testing.T) {
	dir := t.TempDir()
	h.Must(0, h.Must(CreateEventLog(dir, "app-1", false))(t).Close())(t)
	if _, err := CreateEventLog(dir, "app-1", false); err == nil || !strings.Contains(err.Error(), "app-1 exists") {
		t.Errorf("got %v", err)
	}
}
