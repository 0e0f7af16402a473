package pages

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/web"
)

const (
	overviewRows = 8
	listRows     = 50
)

// A listing is one page of each of the cluster's lists, of what matches a search.
type listing struct {
	*protocol.Status
	URL, Search   string
	Filtered      bool // whether a search or a state leaves some out
	Full, Standby bool
	Capacity      capacity         // of all that are alive
	Pagers        map[string]pager // by the list's name
}

// A pager places a page within its list.
type pager struct {
	Name, Title, Search string
	State               string           // the one that is listed, or ""
	Counts              map[string]int32 // by state
	Page, Rows          int              // Pages count from 1.
}

func (p pager) Total() (total int) {
	for state, count := range p.Counts {
		if p.State == "" || state == p.State {
			total += int(count)
		}
	}
	return total
}

func (p pager) Pages() int { return max(1, (p.Total()+p.Rows-1)/p.Rows) }

// Previous and Next return a page's number, or 0 if there is none.
func (p pager) Previous() int { return min(p.Page-1, p.Pages()) }

func (p pager) Next() int {
	if p.Page < p.Pages() {
		return p.Page + 1
	}
	return 0
}

func (d door) listing(r *http.Request, page, rows int) (*listing, error) {
	search, state, skip := strings.TrimSpace(r.FormValue("q")), strings.ToUpper(r.FormValue("state")), (page-1)*rows
	status, err := d.status(r, &protocol.GetStatus{Search: search, State: state, Skip: int32(skip), Limit: int32(rows)})
	if err != nil {
		return nil, err
	}
	l := &listing{
		Status: status, URL: d.url, Search: search, Filtered: search != "" || state != "", Capacity: capacityOf(status.Workers, alive),
		Full: web.Access(r) == protocol.Full, Standby: d.hub.Leading() != nil,
	}
	workers, workerCounts := searchWorkers(status.Workers, search, state)
	l.Workers = workers[min(skip, len(workers)):min(skip+rows, len(workers))]
	l.Pagers = map[string]pager{
		"submissions":  {"submissions", "Submissions", search, state, status.SubmissionCounts, page, rows},
		"applications": {"applications", "Applications", search, state, status.ApplicationCounts, page, rows},
		"workers":      {"workers", "Workers", search, state, workerCounts, page, rows},
	}
	return l, nil
}

// searchWorkers counts by state those with text in their id, host or state. It returns those in one state, or all.
func searchWorkers(workers []*protocol.Worker, text, state string) (found []*protocol.Worker, counts map[string]int32) {
	counts, text = map[string]int32{}, strings.ToLower(text)
	for _, w := range workers {
		if slices.ContainsFunc([]string{w.Id, w.Host, workerState(w)}, func(word string) bool { return strings.Contains(strings.ToLower(word), text) }) {
			if counts[workerState(w)]++; state == "" || workerState(w) == state {
				found = append(found, w)
			}
		}
	}
	return found, counts
}

func (d door) overview(w http.ResponseWriter, r *http.Request) error {
	l, err := d.listing(r, 1, overviewRows)
	if err == nil {
		d.site.Show(w, r, "overview", "Cluster", l)
	}
	return err
}

// list serves the list that its path names.
func (d door) list(w http.ResponseWriter, r *http.Request) error {
	page, _ := strconv.Atoi(r.FormValue("page"))
	name := strings.TrimPrefix(r.URL.Path, "/")
	l, err := d.listing(r, min(max(page, 1), math.MaxInt32/listRows), listRows)
	if err == nil && page > l.Pagers[name].Pages() {
		l, err = d.listing(r, l.Pagers[name].Pages(), listRows)
	}
	if err == nil {
		d.site.Show(w, r, name, l.Pagers[name].Title, l)
	}
	return err
}
