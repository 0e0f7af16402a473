//go:build linux

package operate

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ferro-launch/ferro/conf"
	h "github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/protocol"
)

const secret = "0123456789abcdef0123456789abcdef"

func finds(t *testing.T, p *h.Process, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(p.Stdout()) {
			t.Errorf("no finding matches %s in:\n%s", pattern, p.Stdout())
		}
	}
	lacks(t, p.Stdout()+p.Stderr(), secret)
}

// refusingURL returns the URL of a port that the test holds, and does not listen on.
func refusingURL(t *testing.T) string {
	socket := h.Must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))(t)
	t.Cleanup(func() { syscall.Close(socket) })
	h.Must(0, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))(t)
	return fmt.Sprint("spark://127.0.0.1:", h.Must(syscall.Getsockname(socket))(t).(*syscall.SockaddrInet4).Port)
}

func TestDoctorWithSpark(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs Spark")
	}
	env := plain(t).With(conf.Env{"FERRO_SECRET": secret, "XDG_CACHE_HOME": t.TempDir()})
	spark := conf.Env{"SPARK_HOME": h.Spark(t, h.Latest)}
	_, url := up(t, env.With(spark))
	finds(t, h.Run(t, env.With(spark), binary, "doctor", "--master", url).Expect(0),
		`ok +Java +\d`, `ok +Spark +`+h.Latest, `ok +Python +3\.`, `warn +cache .*ferro warm`, `ok +secret +from \$FERRO_SECRET`, `ok +master .*workers: 1, cores: 2`)

	oldJava := t.TempDir()
	h.WriteFile(t, oldJava+"/bin/java", "#!/bin/sh\necho 'openjdk version \"11.0.2\"'")
	oldPython := h.WriteFile(t, t.TempDir()+"/python", "#!/bin/sh\necho 2.7")
	finds(t, h.Run(t, env.With(spark).With(conf.Env{"JAVA_HOME": oldJava, "PYSPARK_DRIVER_PYTHON": oldPython}), binary, "doctor", "--master", url).Expect(1),
		`FAIL +Java .*needs Java 17`, `FAIL +Python .*is 2\.7.*give both the same`)
	finds(t, h.Run(t, env, binary, "doctor", "--master", url, "--properties-file",
		h.WriteFile(t, t.TempDir()+"/file", "spark.ferro.sparkHome "+h.Spark(t, h.Supported[0]))).Expect(0),
		`warn +master +no worker .* has Spark `+h.Supported[0])
}

func TestDoctorGivesEveryCure(t *testing.T) {
	env := plain(t)
	file := h.WriteFile(t, t.TempDir()+"/file", "")
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-env.sh", "JAVA_HOME=/nowhere")
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-defaults.conf", "spark.ferro.worker.core 2\nspark.ferro.worker.memory lots\nspark.local.dir "+file)
	env = env.With(conf.Env{"SPARK_HOME": t.TempDir(), "PYSPARK_PYTHON": "no-python", "XDG_STATE_HOME": file, "SPARK_MASTER_HOST": "0.0.0.0"})
	finds(t, h.Run(t, env, binary, "doctor", "--master", refusingURL(t)).Expect(1),
		`warn +settings .*did you mean spark.ferro.worker.cores\?`,
		`FAIL +settings +spark.ferro.worker.memory is "lots"`,
		`FAIL +Spark .*or use --spark-version`,
		`FAIL +Java +JAVA_HOME is "/nowhere".*: set it to`,
		`FAIL +Python +no-python does not run.*: install`,
		`FAIL +folders .*: set XDG_STATE_HOME`,
		`warn +folders .*: set spark.local.dir`,
		`warn +addresses .*not a loopback address.*: set spark.authenticate.secret.file`,
		`FAIL +master +no master is listening.*start one`)
}

func TestDoctorLooksPastWhatIsSet(t *testing.T) {
	env := plain(t)
	_, url := up(t, env)
	taken := h.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer taken.Close()
	file := h.WriteFile(t, t.TempDir()+"/file", fmt.Sprint("spark.executor.memory 100g\nspark.acls.enable true\nspark.ferro.master.port ", protocol.Port(taken)))
	finds(t, h.Run(t, env.With(conf.Env{"PYSPARK_DRIVER_PYTHON": "/nowhere", "SPARK_CONF_DIR": "/nowhere"}), binary, "doctor", "--master", url, "--properties-file", file).Expect(1),
		`warn +settings +no settings are read from SPARK_CONF_DIR`,
		`warn +settings +spark.acls.enable .* does not apply`,
		`FAIL +Python .*from \$PYSPARK_DRIVER_PYTHON`,
		`warn +addresses +another program has 127.0.0.1`,
		`warn +master .*as large as an executor \(memory: 100g`)
	finds(t, h.Run(t, env.With(conf.Env{"PYSPARK_PYTHON": "true"}), binary, "doctor", "--master", url).Expect(1), `FAIL +Python +true does not run as Python`)
}

func TestDoctorChecksTheSecret(t *testing.T) {
	env := plain(t)
	url := h.Start(t, env.With(conf.Env{"FERRO_SECRET": secret}), binary, "master").Await(`spark://[\d.:]+`)
	file := h.WriteFile(t, t.TempDir()+"/secret", secret+"\n")
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-defaults.conf", "spark.authenticate.secret.file "+file)
	doctor := func(code int, patterns ...string) {
		t.Helper()
		finds(t, h.Run(t, env, binary, "doctor", "--master", strings.TrimPrefix(url, "spark://")).Expect(code), patterns...)
	}
	h.Must(0, os.Chmod(file, 0o644))(t)
	doctor(0, `warn +secret .*mode 644.*chmod`, `warn +master .*no worker.*ferro worker `+url)
	h.Must(0, os.Chmod(file, 0o640))(t)
	doctor(0, `ok +secret +from `+file)
	h.WriteFile(t, file, "short")
	doctor(1, `warn +secret .*short enough to guess`, `FAIL +master .*different cluster secrets`)
	h.Must(0, os.Remove(file))(t)
	doctor(1, `FAIL +secret .*cannot read`)
}

func TestDoctorGivesUpOnASilentMaster(t *testing.T) {
	env := plain(t)
	listener := h.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	h.WriteFile(t, env["SPARK_CONF_DIR"]+"/spark-defaults.conf", "spark.ferro.connectTimeout 1s\nspark.master spark://"+listener.Addr().String())
	finds(t, h.Run(t, env, binary, "doctor").Expect(1), `FAIL +master .*has not answered in 1s`)
}
