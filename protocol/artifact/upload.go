package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/ferro-launch/ferro/protocol"
)

// A File is a file on this machine, with the artifact that it will be.
type File struct {
	*protocol.Artifact
	Path string
}

// Stat checks that the file at path can be uploaded under a name, and reads none of it.
func Stat(path, name string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	} else if !info.Mode().IsRegular() {
		return File{}, &fs.PathError{Op: "upload", Path: path, Err: errIrregular}
	}
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	f := File{&protocol.Artifact{Size: info.Size(), Name: name}, path}
	return f, checkSize(f.Artifact)
}

var errIrregular = errors.New("it is a folder, a pipe or a device")

// Upload puts the file in a master's store, unless it is there, and gives it its digest. If it has to be sent, its
// bytes are also written to progress, which may be nil.
func (f File) Upload(session *protocol.Session, progress func() io.Writer) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if f.Digest == "" {
		hash := sha256.New()
		if f.Size, err = io.Copy(hash, io.LimitReader(file, maxSize+1)); err != nil {
			return err
		}
		f.Digest = hex.EncodeToString(hash.Sum(nil))
	}
	stream, err := session.Request(&protocol.PutArtifact{Artifact: f.Artifact})
	if err != nil {
		return err
	}
	defer stream.Close()
	answer, err := stream.Recv()
	if _, wanted := answer.(*protocol.ArtifactWanted); wanted {
		var content io.Reader = io.NewSectionReader(file, 0, f.Size)
		if progress != nil {
			content = io.TeeReader(content, progress())
		}
		// A store that gives up, as on a full disk, stops reading. Its answer must end the sending.
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			_ = stream.SendAll(content) // The answer says how it went.
		}()
		answer, err = stream.Recv()
		stream.Close()
		<-sent
	}
	if _, stored := answer.(*protocol.Ack); !stored {
		return fmt.Errorf("cannot upload %s: %w", f.Name, err)
	}
	return nil
}
