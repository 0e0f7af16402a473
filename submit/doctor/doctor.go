// Package doctor checks that this machine can run jobs, with the code that a launch uses.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher"
)

// A Level says how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warn" // some kinds of job cannot run, or are slower or less safe than they could be
	Failure Level = "FAIL" // something that was asked for cannot work
)

// A Finding is one result of a check.
type Finding struct {
	Level   Level
	Subject string
	Text    string // unless all is well, the cause and then the cure
}

type exam struct {
	*launcher.Site // as submit sees it
	master, worker *conf.Conf
	report         func(Finding)
}

func (e *exam) say(level Level, subject, format string, args ...any) {
	e.report(Finding{level, subject, fmt.Sprintf(format, args...)})
}

// Examine reports each finding as it is made. usualMaster is the URL to try if the settings name no cluster. The only
// error is a [launcher.Restart].
func Examine(ctx context.Context, request launcher.Request, usualMaster string, report func(Finding)) error {
	e := &exam{report: report}
	request.Role, request.SearchSpark = 0, true // A bad value is a finding, and the other checks go on.
	site, err := launcher.LoadSite(ctx, request)
	if _, restart := errors.AsType[*launcher.Restart](err); restart {
		return err
	} else if err != nil {
		e.say(Failure, "settings", "%v", err)
		return nil
	}
	if !e.settings(site) {
		return nil
	}
	spark := e.spark()
	java := e.java(ctx, spark)
	e.python(ctx, spark)
	e.startupCache(java, spark)
	e.folders()
	if guard, ok := e.secret(); ok {
		e.addresses(ctx, guard)
		e.cluster(ctx, guard, usualMaster, spark)
	}
	return nil
}

// settings loads what each program would see, and reports whether it could.
func (e *exam) settings(site *launcher.Site) bool {
	said := map[string]bool{}
	once := func(level Level, text string) {
		if !said[text] {
			said[text] = true
			e.say(level, "settings", "%s", text)
		}
	}
	sites := map[conf.Role]*launcher.Site{}
	for _, role := range []conf.Role{conf.Submit, conf.Master, conf.Worker, conf.GoDriver} {
		var err error
		if sites[role], err = site.As(role); err != nil {
			once(Failure, err.Error())
		}
		if sites[role].Conf == nil {
			return false
		}
		for _, warning := range sites[role].Conf.Warnings {
			once(Warning, warning)
		}
	}
	e.Site, e.master, e.worker = sites[conf.Submit], sites[conf.Master].Conf, sites[conf.Worker].Conf

	if packaged := launcher.PackageConfDir(self.Path()); packaged != e.Dir {
		if _, err := os.ReadDir(packaged); errors.Is(err, fs.ErrPermission) {
			once(Warning, "you cannot read "+packaged+", so only local jobs will run: to use this machine's cluster, run `sudo adduser $USER ferro` and log in again")
		} else if err == nil {
			once(Warning, e.Dir+" is read in place of "+packaged+": to use this machine's cluster, copy the package's settings there, or set SPARK_CONF_DIR to "+packaged)
		}
	}
	if _, err := os.ReadDir(e.Dir); err != nil && e.Env["SPARK_CONF_DIR"] != "" {
		once(Warning, fmt.Sprintf("no settings are read from SPARK_CONF_DIR (%v): correct it, or unset it", err))
	}
	if len(said) == 0 {
		once(OK, "the conf folder is "+cmp.Or(e.Dir, "not set"))
	}
	return true
}
