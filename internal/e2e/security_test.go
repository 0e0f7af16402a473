//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

const canary = "canary-4f1b8a07c2d94e6b"

// noCanary checks the texts, every argument list, and every log under the state folder.
func noCanary(t *testing.T, env conf.Env, texts ...string) {
	t.Helper()
	texts = append(texts, fmt.Sprint(h.Processes(env)))
	_ = filepath.WalkDir(env["XDG_STATE_HOME"], func(path string, entry fs.DirEntry, _ error) error {
		if slices.Contains([]string{"stdout", "stderr", "state.db"}, filepath.Base(path)) {
			data, _ := os.ReadFile(path)
			texts = append(texts, path+": "+string(data))
		}
		return nil
	})
	for _, text := range texts {
		if at := strings.Index(text, canary); at >= 0 {
			t.Errorf("the secret is in %.100q, after %q", text, text[max(0, at-200):at])
		}
	}
}

// keyStores returns the settings of a key store and a trust store, which it makes once for a test. A PEM file of
// the certificate is beside them.
func keyStores(t *testing.T, format string) []string {
	dir := filepath.Dir(t.TempDir())
	for _, args := range []string{
		"-genkeypair -keyalg EC -dname CN=ferro -ext san=ip:127.0.0.1 -keypass store-pass -keystore keys",
		"-exportcert -rfc -file cert.pem -keystore keys",
		"-importcert -noprompt -file cert.pem -keystore trust",
	} {
		if keytool := exec.Command("keytool", strings.Fields(args+" -storepass store-pass -storetype "+format)...); !exists(dir + "/trust") {
			keytool.Dir = dir
			h.Must(keytool.Output())(t)
		}
	}
	return []string{
		"spark.ssl.rpc.keyStore " + dir + "/keys", "spark.ssl.rpc.keyStorePassword store-pass",
		"spark.ssl.rpc.trustStore " + dir + "/trust", "spark.ssl.rpc.trustStorePassword store-pass",
	}
}

// stranger returns a command prefix and an environment for another OS user, who has no home, and a
// folder that holds a copy of the binary and that they can write.
func stranger(t *testing.T, env conf.Env) ([]string, conf.Env, string) {
	asRoot(t)
	dir := h.Must(os.MkdirTemp("", "stranger-"))(t)
	t.Cleanup(func() { os.RemoveAll(dir) })
	h.Must(0, os.Chmod(dir, 0o777))(t)
	h.Must(exec.Command("cp", binary, filepath.Join(dir, "ferro")).Output())(t)
	return []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-C", dir},
		conf.Env{"PATH": "/usr/bin:/bin", "TMPDIR": dir, "HOME": "/nonexistent", "JAVA_HOME": env["JAVA_HOME"], "GORACE": env["GORACE"]}, dir
}

// Rules A2, A3.
func TestAnotherUserIsRefused(t *testing.T) {
	env := plain(t)
	as, theirs, dir := stranger(t, env)
	cluster := h.StartMaster(t, env)
	for _, args := range [][]string{{"status", "--master", cluster.URL}, {"worker", cluster.URL}} {
		refused(t, h.Run(t, theirs, append(append(as, dir+"/ferro"), args...)...), "different OS users")
	}

	// Their driver is answered with a failure, and registers nothing.
	capture := h.WriteFile(t, dir+"/capture", string(h.Must(os.ReadFile(h.Path("protocol/spark/testdata/4.1.2/app.to-master.bin")))(t)))
	replay := h.Run(t, theirs, append(as, "bash", "-c", `exec 3<>"/dev/tcp/${0/://}"; cat "$1" >&3; cat <&3`, cluster.Address(), capture)...)
	answer := h.Must(spark.ReadFrame(strings.NewReader(replay.Stdout()), 1<<10))(t)
	h.Equal(t, "the answer's kind", answer.Kind, spark.Failure)
	h.Contains(t, string(answer.Body), "different OS users")
	status := cluster.Status("")
	h.Equal(t, "what they started", len(status.Applications)+len(status.Workers), 0)

	// A worker takes no orders from their server, even one that welcomes it.
	impostor := h.Start(t, theirs, append(as, "perl", "-MIO::Socket", "-e",
		`$| = 1; $l = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1); print "port ", $l->sockport, "\n";
		$c = $l->accept; print $c "\x89FERRO\r\n\x02\x08\x01"; <STDIN>`)...)
	refused(t, h.Run(t, env, binary, "worker", "spark://127.0.0.1:"+impostor.Await(`port (\d+)\n`)), "different OS users")
}

// An operation is one thing that a peer can ask of one front door.
type operation struct {
	command []string
	monitor bool // whether a monitor may
}

// operations returns them all, as commands for a peer that has secret, against a cluster with one running job.
func operations(t *testing.T, cluster *h.Cluster, dir, secret, workerWeb, id string) map[string]operation {
	all := map[string]operation{}
	ferro := []string{"env", "FERRO_SECRET=" + secret, dir + "/ferro"}
	for name, o := range map[string]operation{
		"submit": {command: []string{"submit", "--deploy-mode", "cluster", "true"}},
		"upload": {command: []string{"submit", "--deploy-mode", "cluster", dir + "/ferro", "--version"}},
		"driver": {command: []string{"submit", "-c", "spark.ui.enabled=false", dir + "/gojob", "orders", "pid"}},
		"logs":   {command: []string{"logs", id}},
		"drain":  {command: []string{"drain", "--undo", cluster.Status("").Workers[0].Id}},
		"status": {[]string{"status"}, true}, "--status": {[]string{"submit", "--status", id}, true},
		"wait": {[]string{"wait", "driver-done"}, true}, "kill": {[]string{"kill", "driver-done"}, true},
	} {
		o.command = slices.Concat(ferro, o.command[:1], []string{"--master", cluster.URL}, o.command[1:])
		all["native "+name] = o
	}
	curl := []string{"curl", "--silent", "--fail", "--header", "Authorization: Bearer " + secret}
	if secret == "" {
		curl = curl[:3]
	}
	host, create := "http://"+strings.TrimSuffix(cluster.Address(), ":7077"), `{"action": "CreateSubmissionRequest", "appResource": "a.jar", "sparkProperties": {"spark.driver.cores": 99}}`
	for _, port := range []string{":7077", ":6066", ":8080"} {
		for path, o := range map[string]operation{
			"create": {command: []string{"--data", create}}, "clear": {command: []string{"--data", ""}}, "killall": {command: []string{"--data", ""}},
			"kill/driver-done": {[]string{"--data", ""}, true}, "status/" + id: {nil, true}, "readyz": {nil, true},
		} {
			all["REST "+path+port] = operation{slices.Concat(curl, o.command, []string{host + port + spark.RESTPath + path}), o.monitor}
		}
	}
	for _, url := range []string{host + ":8080/", host + ":8080/json/", host + ":8080/metrics", workerWeb + "/json/", workerWeb + "/metrics"} {
		all[url] = operation{append(slices.Clone(curl), url), true}
	}
	done := cluster.Status("").Submissions[1].Id
	for _, o := range all {
		for i, arg := range o.command {
			o.command[i] = strings.Replace(arg, "driver-done", done, 1)
		}
	}
	t.Logf("%d operations", len(all))
	return all
}

// Rules A2, A4, A6, A7.
func TestEveryFrontDoor(t *testing.T) {
	env := withGo(t)
	as, theirs, dir := stranger(t, env)
	h.Run(t, env, "cp", h.Must(builtGojob())(t), dir+"/gojob").Expect(0)
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/ferro.toml", fmt.Sprintf("spark.authenticate.secret.file = %q", h.WriteFile(t, t.TempDir()+"/secret", "\uFEFF"+canary+" \r\n")))
	for _, peer := range []struct {
		name, secret, settings string
		as                     []string
		access                 protocol.Access
	}{
		{name: "another user", as: as},
		{name: "another user with a wrong secret", as: as, secret: "wrong"},
		{name: "this user with a wrong secret", secret: "wrong"},
		{name: "a monitor", as: as, settings: "spark.ferro.monitorNetworks 127.0.0.0/8", access: protocol.Monitor},
		{name: "another user with the secret", as: as, secret: canary, access: protocol.Full},
	} {
		cluster, worker := ready(t, env, peer.settings)
		cluster.Run("wait", cluster.Queue("true")).Expect(0)
		id := cluster.AwaitState(cluster.Queue("sleep", "996"), protocol.Submission_RUNNING).Id
		before, said := fmt.Sprint(cluster.Status("").Submissions), ""
		all := operations(t, cluster, dir, peer.secret, worker.Await(`"web":"(.*?)"`), id)
		// Those that change the cluster for the others come last.
		for _, name := range slices.SortedFunc(maps.Keys(all), func(x, y string) int { return strings.Count(x, " clear") - strings.Count(y, " clear") }) {
			p := h.Run(t, theirs, append(slices.Clone(peer.as), all[name].command...)...)
			h.Equal(t, peer.name+": "+name+": "+p.Stderr(), p.Wait() == 0, peer.access == protocol.Full || peer.access == protocol.Monitor && all[name].monitor)
			said += p.Stdout() + p.Stderr()
		}
		if peer.access != protocol.Full {
			if p := h.Run(t, theirs, slices.Concat(peer.as, []string{"env", "FERRO_SECRET=" + peer.secret, dir + "/ferro", "worker", "--webui-port", "0", "-d", dir + "/" + peer.name, cluster.URL})...); p.Wait() != 1 {
				t.Errorf("%s: its worker ran", peer.name)
			}
			replayJVMs(t, cluster, theirs, peer.as, dir, peer.secret != "")
			status := cluster.Status("")
			h.Equal(t, peer.name+": what there is", fmt.Sprint(status.Submissions, len(status.Applications), len(status.Workers)), before+" 0 1")
		}
		noCanary(t, env, said, cluster.Master.Stderr(), worker.Stderr())
		worker.Signal(syscall.SIGINT)
		worker.Wait()
		cluster.Master.Signal(syscall.SIGTERM)
		cluster.Master.Wait()
		h.Must(0, os.RemoveAll(env["XDG_STATE_HOME"]+"/ferro"))(t)
	}
}

// replayJVMs sends what Spark's driver and client sent, with another secret or with none, and waits for the refusals.
func replayJVMs(t *testing.T, cluster *h.Cluster, env conf.Env, as []string, dir string, withSecret bool) {
	captures := []string{"app", "submit"}
	if withSecret {
		captures = []string{"sasl"}
	}
	for _, name := range captures {
		capture := h.WriteFile(t, dir+"/capture", string(h.Must(os.ReadFile(h.Path("protocol/spark/testdata/3.5.5/"+name+".to-master.bin")))(t)))
		p := h.Start(t, env, append(slices.Clone(as), "bash", "-c", `exec 3<>"/dev/tcp/${0/://}"; cat "$1" >&3; exec cat <&3`, cluster.Address(), capture)...)
		p.Await(`Ferro: |a monitor may only|probe0`) // The last is a question to a monitor, which a recording cannot answer.
	}
}

func TestAGoApplicationsPortsAreGuarded(t *testing.T) {
	env := withGo(t).With(conf.Env{"FERRO_SECRET": canary})
	as, theirs, dir := stranger(t, env)
	cluster, _ := ready(t, env)
	goPuppet(t, env, "--master", cluster.URL, "--name", "guarded", "-c", "spark.ui.port=0").Ask("pid")
	page := cluster.AwaitApp("guarded", withExecutors("RUNNING")).UiUrl
	h.Run(t, theirs, append(as, "curl", "--silent", "--fail", page)...).Expect(22)
	noCanary(t, env, h.Run(t, theirs, append(as, "curl", "--silent", "--fail", "--oauth2-bearer", canary, page)...).Expect(0).Stdout())
	ports := 0
	for _, pid := range append(h.Running(env, "puppet"), h.Running(env, "--ferro-executor")...) {
		for _, match := range regexp.MustCompile(fmt.Sprintf(`(127\S+) .*pid=%d,`, pid)).FindAllStringSubmatch(h.Run(t, env, "ss", "-Hltnp").Stdout(), -1) {
			if strings.Contains(page, match[1]) {
				continue
			}
			ports++
			for secret, want := range map[string]string{"": "different OS users", "wrong": "different cluster secrets", canary: "went away before it answered"} {
				refused(t, h.Run(t, theirs.With(conf.Env{"FERRO_SECRET": secret}), append(as, dir+"/ferro", "status", "--master", match[1])...), want)
			}
		}
	}
	h.Equal(t, "the driver's and the executor's ports", ports, 2)
}

func TestHTTPSAndAJobThatPrintsTheSecret(t *testing.T) {
	env := plain(t).With(conf.Env{"FERRO_SECRET": canary})
	settings := keyStores(t, "PKCS12")
	cluster := h.StartMaster(t, env, settings...)
	cluster.StartWorker()
	id := cluster.Queue("sh", "-c", `echo "it is $_SPARK_AUTH_SECRET" >&2; exit 1`)
	cluster.AwaitState(id, protocol.Submission_FAILED)
	reply := h.Run(t, env, "curl", "--silent", "--fail", "--cacert", filepath.Dir(t.TempDir())+"/cert.pem", "https://"+cluster.Address()+spark.RESTPath+"status/"+id).Expect(0).Stdout()
	h.Contains(t, reply, "it is "+conf.Redacted)
	h.Equal(t, "the secret in the master's log", strings.Count(cluster.Master.Stderr(), canary), 0)
}

func TestAJobsOwnSecretsStayOutOfItsReason(t *testing.T) {
	cluster, _ := ready(t, plain(t))
	id := cluster.Queue("-c", "spark.ferro.driverEnv.DB_PASSWORD="+canary, "-c", "spark.ferro.driverEnv.PIN=1234567", "-c", "spark.redaction.regex=PIN",
		"sh", "-c", `echo "tried $DB_PASSWORD and $PIN" >&2; exit 3`)
	h.Contains(t, cluster.AwaitState(id, protocol.Submission_FAILED).Reason, "tried "+conf.Redacted+" and "+conf.Redacted)
	h.Equal(t, "the master's log has it", strings.Contains(cluster.Master.Stderr(), canary), false)
}
