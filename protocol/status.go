package protocol

import (
	"cmp"
	"strings"
	"syscall"
)

// LogIntro leads from a reason to the lines of a log that follow it.
const LogIntro = ". Its log ends:"

// Brief returns a reason without those lines.
func Brief(reason string) string {
	brief, _, _ := strings.Cut(reason, LogIntro)
	return brief
}

// These methods are for a status that was asked for by id.

// Attempts returns those of the submission or application that a status is about.
func (s *Status) Attempts() []*Attempt {
	if len(s.Submissions) > 0 {
		return s.Submissions[0].Attempts
	}
	return s.Applications[0].Executors
}

// Final reports whether what a status is about has ended.
func (s *Status) Final() bool {
	if len(s.Submissions) > 0 {
		return s.Submissions[0].State.Final()
	}
	return s.Applications[0].State.Final()
}

// Progress returns how far it has come, for a handle.
func (s *Status) Progress() *LaunchChanged {
	change := &LaunchChanged{State: LaunchChanged_RUNNING}
	if len(s.Applications) > 0 {
		change.AppId = s.Applications[0].Id
	}
	if len(s.Submissions) > 0 {
		if change.SubmissionId = s.Submissions[0].Id; s.Submissions[0].StartUnixMs == 0 {
			change.State = LaunchChanged_SUBMITTED
		}
	}
	return change
}

// Outcome returns how it has ended. The code is 0 only if it finished.
func (s *Status) Outcome() *LaunchEnded {
	if len(s.Submissions) > 0 {
		record := s.Submissions[0]
		return &LaunchEnded{ExitCode: record.GetExitCode(), Killed: record.State == Submission_KILLED, Reason: record.Reason}
	}
	switch app := s.Applications[0]; app.State {
	case Application_FINISHED:
		return &LaunchEnded{}
	case Application_KILLED:
		return &LaunchEnded{ExitCode: cmp.Or(app.GetExitCode(), 128+int32(syscall.SIGTERM)), Killed: true, Reason: app.Reason}
	case Application_FAILED:
		return &LaunchEnded{ExitCode: cmp.Or(app.GetExitCode(), 1), Reason: app.Reason}
	}
	return &LaunchEnded{ExitCode: 1, Lost: true, Reason: "its outcome is unknown, since Ferro did not see its driver exit"}
}
