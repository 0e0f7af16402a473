package spark

import (
	"bytes"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/protocol/spark/serial"
)

func FuzzWire(f *testing.F) {
	for _, release := range []string{"3.5.5", "4.1.2"} { // Scala 2.12 and 2.13
		f.Add(frames(f, release, "sasl.to-master")[0].Bytes())
		f.Add(frames(f, release, "app.to-master")[0].Bytes())
		f.Add(frames(f, release, "app.to-master")[0].Body)
		for _, object := range objects(f, release, "app.to-master") {
			f.Add(object)
		}
	}
	w := Writer{Missing: func(string) int64 { return 1 }}
	running := &serial.Enum{Class: &serial.Class{Name: "State", Flags: serial.IsEnum}, Name: "RUNNING"}
	f.Add(serial.Encode(w.object("org.apache.spark.launcher.LauncherProtocol$SetState", fields{"state": running, "appId": "a", "secret": "s"})))
	f.Add(w.RegisterWorkerFailed("no"))
	f.Add([]byte(mismatchText("a.B$C", -12)))
	f.Add(repeatedIDs(w))
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		message, _, err := ParseMessage(data)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(8*serial.MaxBytes+512*len(data)) {
			t.Errorf("%d bytes took %d to read", len(data), used)
		}
		if (message == nil) == (err == nil) {
			t.Errorf("got %v and %v", message, err)
		}
		if size := textSize(reflect.ValueOf(message)); size > serial.MaxBytes {
			t.Errorf("%d bytes stand for %d of text", len(data), size)
		}
		count := 0
		for range LauncherMessages(bytes.NewReader(data)) {
			if count++; count > len(data) {
				t.Fatal("more launcher messages than bytes")
			}
		}
		checkFrame(t, data)
		if envelope, err := ParseEnvelope(data); err == nil && len(data) < 1<<16/3 { // A bad byte is written back as three.
			if again, err := ParseEnvelope(envelope.Bytes()); err != nil || !reflect.DeepEqual(again, envelope) {
				t.Errorf("%+v came back as %+v, %v", envelope, again, err)
			}
		}
		if class, uid, ok := ParseMismatch(string(data)); ok {
			if gotClass, gotUID, _ := ParseMismatch(mismatchText(class, uid)); gotClass != class || gotUID != uid {
				t.Errorf("%s and %d came back as %s and %d", class, uid, gotClass, gotUID)
			}
		}
	})
}

// repeatedIDs is a KillExecutors of 10 KiB whose ids are a thousand references to one long text.
func repeatedIDs(w Writer) []byte {
	const toText, end = "\x71\x00\x7e\x00\x05", "\x78"
	list := w.object("List", nil)
	list.Class.Flags |= serial.HasWriteMethod
	start := strings.TrimSuffix(string(serial.Encode(w.object("KillExecutors", fields{"executorIds": list}))), end)
	return append(serial.AppendText([]byte(start+"\x74"), strings.Repeat("a", 5000)), strings.Repeat(toText, 1000)+end...)
}

func mismatchText(class string, uid int64) string {
	return fmt.Sprintf("%s; local class incompatible: stream classdesc serialVersionUID = 0, local class serialVersionUID = %d", class, uid)
}

func checkFrame(t *testing.T, data []byte) {
	const limit = 1 << 10
	in := bytes.NewReader(data)
	frame, err := ReadFrame(in, limit)
	read := len(data) - in.Len()
	if read > limit {
		t.Errorf("read %d bytes", read)
	}
	if err != nil {
		return
	}
	frame.IsAuthentication()
	if again, err := ReadFrame(bytes.NewReader(frame.Bytes()), read); err != nil || !reflect.DeepEqual(again, frame) || len(frame.Bytes()) != read {
		t.Errorf("%+v came back as %+v, %v", frame, again, err)
	}
}

// textSize counts the text in a message, as a copy of it would hold it.
func textSize(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Struct:
		for _, field := range v.Fields() {
			size += textSize(field)
		}
	case reflect.Slice, reflect.Map:
		for key, item := range v.Seq2() {
			size += textSize(key) + textSize(item)
		}
	}
	return size
}
