package startup

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher/install"
	"github.com/ferro-launch/ferro/launcher/jvm"
)

// These tests use stand-ins for the files of Java, Spark and the archive. The end-to-end tests build a
// real archive and run on it.

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
	return path
}

func jar(t *testing.T, path string, names ...string) string {
	t.Helper()
	var data strings.Builder
	archive := zip.NewWriter(&data)
	for _, name := range names {
		name, text, _ := strings.Cut(name, "=")
		file, err := archive.Create(name)
		check(t, err)
		_, err = file.Write([]byte(text))
		check(t, err)
	}
	check(t, archive.Close())
	return write(t, path, data.String())
}

func installed(t *testing.T) (*install.Java, *install.Spark) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	java, spark := &install.Java{Home: t.TempDir()}, &install.Spark{Home: t.TempDir(), Version: "3.5.5", Jars: []string{"a.jar"}}
	for _, name := range []string{"server/libjvm.so", "server/libjvm.dylib", "modules"} {
		write(t, java.Home+"/lib/"+name, "1")
	}
	jar(t, spark.Home+"/jars/a.jar", "META-INF/MANIFEST.MF", "core-default.xml", "org/", "org/A.class", "META-INF/versions/11/B.class")
	return java, spark
}

func built(t *testing.T, java *install.Java, spark *install.Spark) *Entry {
	t.Helper()
	e, err := For(java, spark)
	check(t, err)
	index, err := e.index()
	check(t, err)
	write(t, filepath.Join(e.Dir, archiveFile), "archive")
	write(t, e.namesPath(int64(len("archive"))), string(index))
	return e
}

func TestAnyChangeGivesAnotherEntry(t *testing.T) {
	java, spark := installed(t)
	seen := map[string]bool{}
	for _, change := range []func(){
		func() {},
		func() { check(t, os.Chtimes(spark.Home+"/jars/a.jar", time.Time{}, time.Unix(1, 0))) },
		func() { jar(t, spark.Home+"/jars/b.jar") },
		func() { write(t, java.Home+"/lib/modules", "22") },
	} {
		change()
		e, err := For(java, spark)
		if check(t, err); seen[e.Dir] || e.Ready() {
			t.Errorf("%s is used again", e.Dir)
		}
		seen[built(t, java, spark).Dir] = true
	}
	write(t, spark.Home+"/conf/log4j2.properties", "")
	if e, _ := For(java, spark); !e.Ready() {
		t.Error("the conf folder is part of the key")
	}
}

func TestARestoredCacheKeepsItsEntry(t *testing.T) {
	java, spark := installed(t)
	path, at := spark.Home+"/jars/a.jar", time.Unix(1_700_000_000, 123_456_789)
	check(t, os.Chtimes(path, at, at))
	built(t, java, spark)
	check(t, os.Chtimes(path, at, at.Truncate(time.Second))) // as tar does
	if e, err := For(java, spark); err != nil || !e.Ready() {
		t.Errorf("the entry is no longer ready: %v", err)
	}
}

func TestOnlyAWholePrivateArchiveIsUsed(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"cut short":        func(path string) error { return os.Truncate(path, 3) },
		"others can write": func(path string) error { return os.Chmod(path, 0o666) },
	} {
		java, spark := installed(t)
		e := built(t, java, spark)
		if check(t, spoil(filepath.Join(e.Dir, archiveFile))); e.Ready() {
			t.Errorf("%s: it would be used", name)
		}
	}
}

func TestTheArchiveIsUsedOnlyWhenNoClassCollides(t *testing.T) {
	java, spark := installed(t)
	e, dir := built(t, java, spark), t.TempDir()
	folder := func(name string) string { return strings.TrimSuffix(write(t, t.TempDir()+"/"+name, ""), name) }
	linked := t.TempDir()
	check(t, os.Symlink(folder("A.class"), linked+"/org"))
	for _, c := range []struct{ entry, runIn, option, why string }{
		{entry: folder("core-default.xml")},
		{entry: folder("org/Mine.class")},
		{entry: dir + "/absent"},
		{entry: "absent/*"},
		{entry: jar(t, dir+"/driver.jar", "META-INF/MANIFEST.MF", "mine/C.class")},
		{entry: jar(t, dir+"/empty.jar", "META-INF/MANIFEST.MF=Class-Path: \r\nName: x\r\n")},
		{entry: jar(t, dir+"/path.jar", "META-INF/MANIFEST.MF=A: b\rclass-path: x.jar\r"), why: "adds to the class path"},
		{entry: jar(t, dir+"/folded.jar", "META-INF/MANIFEST.MF=Class-Path: \r\n x.jar\r\n"), why: "adds to the class path"},
		{entry: jar(t, dir+"/indexed.jar", "META-INF/INDEX.LIST"), why: "its index"},
		{entry: dir + "/absent", option: "-Djdk.util.jar.enableMultiRelease=false", why: "jdk.util.jar. rules it out"},
		{entry: dir + "/absent", option: "-XX:ArchiveRelocationMode=1", why: "ArchiveRelocationMode rules it out"},
		{entry: dir + "/absent", option: "-Xlog:gc,cds", why: "cds rules it out"},
		{entry: dir + "/absent", option: "-Xlog:gc:file=cds"},
		{entry: folder("B.class"), why: "both have B.class"},
		{entry: linked, why: "both have org/A.class"},
		{entry: filepath.Dir(jar(t, dir+"/lib/x.jar", "org/A.class")) + "/*", why: "both have org/A.class"},
		{entry: dir + "/absent", option: "@options", why: "@ rules it out"},
		{entry: "later.jar", runIn: dir, why: "files may yet arrive"},
		{entry: dir + "/absent", option: "-Xshare:off", why: "-Xshare rules it out"},
		{entry: dir + "/absent", option: "-XX:+UseZGC", why: "UseZGC rules it out"},
	} {
		command := &jvm.Command{Java: java, Front: []string{c.entry}, Jars: spark.ClassPath(), Back: []string{"back"}, Options: []string{c.option}}
		before := command.Argv()
		switch err := e.Apply(command, c.runIn); {
		case c.why == "" && (err != nil || slices.ContainsFunc(command.Front, visible) || !slices.Equal(command.Back, []string{c.entry, "back"})):
			t.Errorf("%+v: got %q, %v", c, command.Argv(), err)
		case c.why != "" && (err == nil || !strings.Contains(err.Error(), c.why) || !slices.Equal(command.Argv(), before)):
			t.Errorf("%+v: got %q, %v", c, command.Argv(), err)
		}
	}
}

func visible(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestTheOffSwitch(t *testing.T) {
	java, spark := installed(t)
	built(t, java, spark)
	for text, on := range map[string]bool{"true": true, "false": false} {
		settings, command := &conf.Conf{}, &jvm.Command{Java: java, Spark: spark, Jars: spark.ClassPath()}
		settings.Add(conf.Value{Key: conf.StartupCache.Key, Text: text})
		if unbuilt, why := Use(settings, command, ""); unbuilt != nil || (why == nil) != on || (len(command.Options) > 0) != on || command.HoldJIT != on {
			t.Errorf("%s: got %+v, %v", text, command, why)
		}
	}
}

func TestTheCompilersAreLeftToAUserWhoMayTuneThem(t *testing.T) {
	java, spark := installed(t)
	for option, held := range map[string]bool{"-Da=b@c": true, "-XX:Tier3DelayOn=5": false, "@file": false, "-XX:VMOptionsFile=file": false} {
		command := &jvm.Command{Java: java, Spark: spark, Env: conf.Env{"JDK_JAVA_OPTIONS": "-ea\n" + option}}
		if _, _ = Use(&conf.Conf{}, command, ""); command.HoldJIT != held {
			t.Errorf("%s: held is %v", option, command.HoldJIT)
		}
	}
}

func TestEvictsTheLeastRecentlyUsed(t *testing.T) {
	java, spark := installed(t)
	e := built(t, java, spark)
	for i, name := range []string{"oldest", "older", "old"} {
		write(t, filepath.Join(e.root(), name, archiveFile), strings.Repeat("x", 1000))
		check(t, os.Chtimes(filepath.Join(e.root(), name), time.Time{}, time.Unix(int64(i+1), 0)))
	}
	check(t, e.Build(t.Context(), nil, 2500))
	left, _ := filepath.Glob(e.root() + "/o*")
	if want := []string{e.root() + "/old", e.root() + "/older"}; !slices.Equal(left, want) || !e.Ready() {
		t.Errorf("%q are left", left)
	}
}
