package pages

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"path"
	"strconv"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/web"
)

// forLogs gives serve the attempt that a path names. Only the leader reaches the workers, so a standby sends the
// reader there.
func (d door) forLogs(serve func(http.ResponseWriter, *http.Request, *protocol.Attempt) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !d.admits(w, r) {
			return nil
		}
		if d.hub.Leading() != nil && d.hub.Leader != nil {
			if leader, known := d.hub.Leader(r.Context()); known {
				http.Redirect(w, r, "//"+leader.Addresses[0]+r.URL.RequestURI(), http.StatusTemporaryRedirect)
				return nil
			}
		}
		status, err := d.statusOf(r, r.PathValue("owner"))
		if err != nil {
			return err
		}
		for _, attempt := range status.Attempts() {
			if fmt.Sprint(attempt.Id) == r.PathValue("attempt") {
				return serve(w, r, attempt)
			}
		}
		return protocol.Refuse("%s has no attempt %.20q: its page lists those that it has", r.PathValue("owner"), r.PathValue("attempt"))
	}
}

func (d door) logPage(w http.ResponseWriter, r *http.Request, attempt *protocol.Attempt) error {
	d.site.Show(w, r, "log", "Log of "+attempt.Key().String(), attempt)
	return nil
}

// logEvents follows a log as server-sent events, from the offsets in the query. Each is a chunk, and the last is "end".
func (d door) logEvents(w http.ResponseWriter, r *http.Request, attempt *protocol.Attempt) error {
	request := &protocol.GetLog{Owner: attempt.Owner, Id: attempt.Id, Follow: true}
	request.StdoutOffset, _ = strconv.ParseInt(r.FormValue("stdout"), 10, 64)
	request.StderrOffset, _ = strconv.ParseInt(r.FormValue("stderr"), 10, 64)
	flush := http.NewResponseController(w).Flush
	send := func(event string, fields map[string]any) error {
		data, _ := json.Marshal(fields) // It is plain data.
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, data)
		return flush()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_ = flush() // This and the last send fail only when the reader has gone.
	end := map[string]any{}
	if err := d.hub.ReadLog(r.Context(), web.Access(r), request, func(chunk *protocol.Chunk) error {
		return send("message", map[string]any{"file": map[bool]string{false: "stdout", true: "stderr"}[chunk.Stderr], "offset": chunk.Offset, "data": chunk.Data})
	}); err != nil {
		// A worker has no log of an attempt whose folder it has yet to make.
		end["problem"], end["temporary"] = err.Error(), protocol.Temporary(err) || attempt.State == protocol.Attempt_LAUNCHING
	}
	_ = send("end", end)
	return nil
}

// logFile sends all that is in the file that its path names.
func (d door) logFile(w http.ResponseWriter, r *http.Request, attempt *protocol.Attempt) error {
	request := &protocol.GetLog{Owner: attempt.Owner, Id: attempt.Id, StderrOffset: math.MaxInt64}
	if path.Base(r.URL.Path) == "stderr" {
		request.StdoutOffset, request.StderrOffset = math.MaxInt64, 0
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	begun := false
	err := d.hub.ReadLog(r.Context(), web.Access(r), request, func(chunk *protocol.Chunk) error {
		begun = true
		_, err := w.Write(chunk.Data)
		return err
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler) // A part must not pass for the whole.
	}
	return err
}
