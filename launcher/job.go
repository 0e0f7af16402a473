package launcher

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/artifact"
)

// What an attempt's folder holds beside its files and logs.
const (
	ArchiveFolder = ".archives" // its archives, as they were uploaded
	LaunchFolder  = ".launch"   // its private settings
)

// Job describes a submission in cluster mode, and returns the files that must be uploaded first. It builds a Go
// package. With upload false, as for an Apache master, the job names local files by their absolute URIs.
func (s *Submission) Job(ctx context.Context, upload bool, progress install.Progress) (*protocol.Job, []artifact.File, error) {
	job, err := protocol.NewJob(s.Conf)
	if err != nil {
		return nil, nil, err
	}
	p := &packer{upload: upload, forSpark: s.Kind != Executable, paths: map[string]string{"stdout": "", "stderr": "", ArchiveFolder: "", LaunchFolder: ""}, shared: conf.List(conf.WorkerPaths.Get(s.Conf))}
	app, err := s.packApp(ctx, p, job, progress)
	if err != nil {
		return nil, nil, err
	}
	for _, key := range fileLists {
		if list, set := job.Settings[key]; set {
			if job.Settings[key], err = p.list(key, list); err != nil {
				return nil, nil, err
			}
		}
	}
	for _, o := range []*option.Option{option.Class, option.ProxyUser} {
		if s.Options.Has(o) {
			job.Arguments = append(job.Arguments, o.Name, s.Options.Get(o))
		}
	}
	job.Arguments = slices.Concat(job.Arguments, []string{app}, s.Options.AppArgs)
	for _, file := range p.files {
		job.Files = append(job.Files, file.Artifact)
	}
	absolute, _ := filepath.Abs(s.Options.App)
	job.Name, job.User = cmp.Or(job.Name, job.MainClass, filepath.Base(absolute)), s.Env["SPARK_USER"]
	job.Supervise, job.TimeoutMs = job.Supervise || s.Options.Has(option.Supervise), (s.Timeout + time.Millisecond - 1).Milliseconds()
	if account, err := user.Current(); err == nil {
		job.User = cmp.Or(job.User, account.Username)
	}
	if needs := job.Needs; needs.Spark && s.Options.Has(option.SparkVersion) {
		needs.SparkVersion, needs.Exact = s.Options.Get(option.SparkVersion), true
	} else if needs.Spark && s.SparkHome != "" {
		if spark, err := s.LoadSpark(); err == nil {
			needs.SparkVersion = spark.Version
		}
	}
	texts := slices.Concat(job.Arguments, conf.Env(job.Settings).List(), conf.Env(job.Environment).List(), slices.Collect(maps.Keys(p.paths)), []string{job.Name, job.User})
	if at := slices.IndexFunc(texts, func(text string) bool { return !utf8.ValidString(text) }); at >= 0 {
		return nil, nil, fmt.Errorf("%.100q is not UTF-8, which is all that cluster mode carries: rename it, or pass it in a file", s.Conf.Redactor().Args(texts)[at])
	}
	return job, p.files, nil
}

// packApp returns the application as the worker will know it, and notes in job what it needs.
func (s *Submission) packApp(ctx context.Context, p *packer, job *protocol.Job, progress install.Progress) (string, error) {
	app := s.Options.App
	path, local := localPath(app)
	job.MainClass = s.Options.Get(option.Class)
	if s.Kind == Executable {
		executor := job.Needs.Executor
		job.Needs.Spark, job.Needs.Executor = false, nil
		found, err := findExecutable(app)
		switch {
		case !local || p.isShared(path):
			return p.add(app, false)
		case isGoPackage(app):
			if err = s.Prepare(ctx, progress); err == nil {
				path, err = goBinary(app)
			}
		case err == nil && !strings.Contains(app, "/") && filepath.IsAbs(found): // It is a command, which workers find on PATH too.
			return app, nil
		case err != nil && !exists(path):
			return "", missing(app, fs.ErrNotExist)
		default:
			path = found
		}
		if err != nil {
			return "", err
		}
		if job.Needs.Platform = platformOf(path); UsesDriverrt(path) {
			job.Needs.Executor = executor
		}
		return p.addFile(path, "", false)
	}
	if isBuiltIn(app) {
		return app, nil
	}
	named, err := p.add(app, false)
	if err == nil && s.Kind == JAR && job.MainClass == "" && local && exists(path) {
		job.MainClass, err = mainClass(path)
	}
	return named, err
}

// platformOf returns the platform of a Go program, or "" for any other.
func platformOf(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return strings.Trim(settings["GOOS"]+"/"+settings["GOARCH"], "/")
}

// ResolveJob is phase one of a job on a worker, whose site this is. The job's files are in dir. spark is nil unless it
// needs one, and defaults are settings that it has unless it says otherwise.
func (site *Site) ResolveJob(job *protocol.Job, dir string, masters []string, spark *install.Spark, env conf.Env, defaults map[string]string) (*Submission, error) {
	options, err := option.Parse(job.Arguments)
	if err != nil {
		return nil, err
	}
	s := &Submission{Options: options, Spark: spark, Site: &Site{}, folder: dir}
	if s.Action, err = actionOf(options); err != nil || s.Action != Submit {
		return nil, cmp.Or(err, errors.New("the job's arguments submit nothing: give an application"))
	}
	_ = cmp.Or(options.Set(option.Master, conf.StandaloneURL(masters...)), options.Set(option.DeployMode, "client")) // They take any text.
	switch app := options.App; {
	case isBuiltIn(app) || uriScheme().MatchString(app) || filepath.IsAbs(app):
	case spark == nil && !strings.Contains(app, "/"):
		if options.App, err = exec.LookPath(app); err != nil {
			return nil, fmt.Errorf("%q is not on the worker's PATH: install it there, or give its path to have it uploaded", app)
		}
	default:
		options.App = filepath.Join(dir, app)
	}
	if s.Kind = Executable; spark != nil {
		if s.Kind, err = kindOf(options); err != nil {
			return nil, err
		}
		env = env.With(conf.Env{"PYTHONHASHSEED": "0"})
	}
	// As in Spark, the worker's own files of settings are not the job's.
	s.Sources = conf.Sources{
		Env: site.Env.With(env).With(job.Environment), PropertiesFile: options.Get(option.PropertiesFile),
		Flags: slices.Concat(conf.Given(defaults, "the worker"), conf.Given(job.Settings, "the job"), options.Settings,
			// The heap is what the master kept room for, whatever the arguments say.
			conf.Given(map[string]string{conf.DriverMemory.Key: fmt.Sprint(job.Needs.GetDriver().GetMemoryMib(), "m")}, "the job")),
	}
	if s.Conf, err = conf.Load(conf.Submit, s.Sources); err != nil {
		return nil, err
	}
	if s.Dir = site.Dir; s.Kind != Executable {
		s.Java, err = install.FindJava(s.Env)
	}
	return s, cmp.Or(err, s.check())
}
