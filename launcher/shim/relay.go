package shim

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/internal/self"
)

const (
	// witnessDelay is how long the witness lets its own signals arrive, before it answers.
	witnessDelay = 100 * time.Millisecond
	// witnessLead is how long before this process the witness may have had the same signal.
	witnessLead = time.Second
	// answer is the witness's word that it has reported all that it had when it was asked.
	answer syscall.Signal = 0
)

// A Relay gives an attached command each signal that this process gets, exactly once.
//
// A signal sent to the whole process group, as by Ctrl-C, has reached the command already. One sent
// to this process alone has not. Nothing in a signal tells the two apart, so a witness process sits
// in the group and reports what it gets. The kernel merges repeats within a burst, so their count is not exact.
type Relay struct {
	mine      chan os.Signal
	witness   *exec.Cmd
	questions io.WriteCloser // Its end ends the witness.
	reports   io.Reader
}

// NewRelay starts catching signals. They are held for [Relay.Run]. The witness removes folder at Close, or
// when this process dies, which covers the time before there is a shim to do so.
func NewRelay(folder string) (r *Relay, err error) {
	r = &Relay{mine: make(chan os.Signal, 16)}
	r.witness = &exec.Cmd{Path: self.Image(), Args: []string{"ferro", witnessRole, folder}, Env: []string{"GOMAXPROCS=1"}}
	if r.questions, err = r.witness.StdinPipe(); err != nil {
		return nil, err
	} else if r.reports, err = r.witness.StdoutPipe(); err != nil {
		return nil, err
	} else if err = r.witness.Start(); err != nil {
		return nil, err
	}
	notify(r.mine)
	return r, nil
}

// A sighting is a signal, and when this process learnt of it.
type sighting struct {
	signal syscall.Signal
	at     time.Time
}

// Run relays signals until p has ended, and reports whether one of them had lately asked it to.
func (r *Relay) Run(p *Process) (interrupted bool) {
	var asked time.Time
	var held, seen []sighting // by this process and by the witness, oldest first
	early, reports := len(r.mine), r.listen(p.Done())
	settle := func() {
		mine := held[0]
		held, seen = held[1:], slices.DeleteFunc(seen, func(s sighting) bool { return mine.at.Sub(s.at) > witnessLead })
		if at := slices.IndexFunc(seen, func(s sighting) bool { return s.signal == mine.signal }); at >= 0 {
			seen = slices.Delete(seen, at, at+1)
		} else {
			p.Signal(mine.signal)
		}
	}
	for {
		select {
		case s := <-r.mine:
			if s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGHUP {
				asked = time.Now()
			}
			if early--; early >= 0 { // It came before there was a command to get it.
				p.Signal(s.(syscall.Signal))
			} else {
				held = append(held, sighting{s.(syscall.Signal), time.Now()})
				_, _ = r.questions.Write([]byte{0}) // If the witness has gone, so do its reports.
			}
		case s, alive := <-reports:
			switch {
			case !alive:
				reports = nil
			case s == answer:
				settle()
			default:
				seen = append(seen, sighting{s, time.Now()})
			}
		case <-p.Done():
			return time.Since(asked) < time.Minute
		}
		for reports == nil && len(held) > 0 {
			settle()
		}
	}
}

// listen returns the witness's reports, until it or done ends.
func (r *Relay) listen(done <-chan struct{}) <-chan syscall.Signal {
	reports := make(chan syscall.Signal)
	go func() {
		defer close(reports)
		eachByte(r.reports, func(number byte) {
			select {
			case reports <- syscall.Signal(number):
			case <-done:
			}
		})
	}()
	return reports
}

func eachByte(from io.Reader, use func(byte)) {
	in := bufio.NewReader(from)
	for b, err := in.ReadByte(); err == nil; b, err = in.ReadByte() {
		use(b)
	}
}

// Close gives signals their usual effect again.
func (r *Relay) Close() {
	signal.Stop(r.mine)
	r.questions.Close()
	_ = r.witness.Wait()
}

// witness writes to stdout the number of each signal, and an answer to each byte of stdin, until that ends.
func witness(folder string) {
	defer os.RemoveAll(folder)
	signals := make(chan os.Signal, 1024) // Answers must not crowd a signal out.
	notify(signals)
	signal.Ignore(syscall.SIGPIPE) // It has the folder to remove, even if its reader has died.
	go func() {
		for s := range signals {
			_, _ = os.Stdout.Write([]byte{byte(s.(syscall.Signal))})
		}
	}()
	eachByte(os.Stdin, func(byte) { time.AfterFunc(witnessDelay, func() { signals <- answer }) })
}
