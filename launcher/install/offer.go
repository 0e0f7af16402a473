package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/internal/classfile"
	"github.com/ferro-launch/ferro/internal/private"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// offer keeps what it has read from the jars in Ferro's cache, since that takes longer than all the rest of a
// worker's start. Any change to those jars, or to the classes that are wanted, gives another file.
func (s *Spark) offer() (*protocol.Spark, error) {
	paths, key := s.Find(spark.UIDJars...), sha256.New()
	fmt.Fprintln(key, spark.UIDClasses())
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(key, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	dir, unusable := private.CacheDir("offers")
	cached, offer := filepath.Join(dir, fmt.Sprintf("%s-%.12x", s.Version, key.Sum(nil))), &protocol.Spark{}
	// The version is written last, so a file that has it is whole.
	if data, err := os.ReadFile(cached); unusable == nil && err == nil && proto.Unmarshal(data, offer) == nil && offer.Version == s.Version {
		return offer, nil
	}
	jars, err := classfile.Open(paths...)
	if err != nil {
		return nil, fmt.Errorf("%w: install Spark %s again", err, s.Version)
	}
	defer jars.Close()
	uids, err := spark.ComputeUIDs(jars)
	if err == nil && unusable == nil {
		body, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&protocol.Spark{Uids: uids})
		whole, _ := proto.MarshalOptions{}.MarshalAppend(body, &protocol.Spark{Version: s.Version})
		_ = os.WriteFile(cached, whole, 0o600) // Without it, the next start is only slower.
	}
	return &protocol.Spark{Version: s.Version, Uids: uids}, err
}
