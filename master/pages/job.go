package pages

import (
	"cmp"
	"net/http"

	"github.com/ferro-launch/ferro/protocol"
)

// A job is what the page of a submission or an application shows.
type job struct {
	*protocol.Status
	Timeline *timeline
}

func (d door) statusOf(r *http.Request, id string) (*protocol.Status, error) {
	if id == "" {
		return nil, protocol.Refuse("the address names no application: add ?appId=ID")
	}
	return d.status(r, &protocol.GetStatus{Id: id})
}

func (d door) job(w http.ResponseWriter, r *http.Request, id string) error {
	status, err := d.statusOf(r, id)
	if err != nil {
		return err
	}
	if len(status.Submissions) > 0 {
		d.site.Show(w, r, "submission", cmp.Or(status.Submissions[0].Name, id), job{status, submissionTimeline(status)})
	} else {
		d.site.Show(w, r, "application", cmp.Or(status.Applications[0].Name, id), job{status, applicationTimeline(status.Applications[0])})
	}
	return nil
}
