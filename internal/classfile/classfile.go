// Package classfile reads the facts that Ferro needs from compiled Java classes.
package classfile

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// A Class is a parsed class file. Its strings are in the file's own encoding, modified UTF-8.
type Class struct {
	Java    int      // the oldest Java release that loads it
	Strings []string // its string constants, in order

	name            string
	flags           uint16
	interfaces      []string
	fields, methods []member
}

type member struct {
	flags            uint16
	name, descriptor string
	constant         *int64 // a field's long value, if it is a constant
}

// Jars are open jars, searched in order.
type Jars []*zip.ReadCloser

// Open opens the jars at paths.
func Open(paths ...string) (Jars, error) {
	var jars Jars
	for _, path := range paths {
		jar, err := zip.OpenReader(path)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot read %s: %w", path, err), jars.Close())
		}
		jars = append(jars, jar)
	}
	return jars, nil
}

// Close closes the jars.
func (jars Jars) Close() (err error) {
	for _, jar := range jars {
		err = errors.Join(err, jar.Close())
	}
	return err
}

// Class parses the class with a dotted name. The error is fs.ErrNotExist if no jar has it.
func (jars Jars) Class(name string) (*Class, error) {
	path := strings.ReplaceAll(name, ".", "/") + ".class"
	for _, jar := range jars {
		// A scan beats the reader's own Open, which first sorts every name in the jar.
		for _, file := range jar.File {
			if file.Name == path {
				return parseEntry(file)
			}
		}
	}
	return nil, fmt.Errorf("class %s: %w", name, fs.ErrNotExist)
}

// maxEntry is the most that is read of a class or a manifest. A jar's own word on their sizes may be anything.
const maxEntry = 16 << 20

// Manifest returns what can be read of a jar's manifest, with each header whole on a line that ends in "\n".
func Manifest(jar fs.FS) string {
	in, err := jar.Open("META-INF/MANIFEST.MF")
	if err != nil {
		return ""
	}
	defer in.Close()
	data, _ := io.ReadAll(io.LimitReader(in, maxEntry))
	return strings.NewReplacer("\r\n ", "", "\n ", "", "\r ", "", "\r", "\n").Replace(string(data))
}

func parseEntry(file *zip.File) (*Class, error) {
	in, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, maxEntry))
	if err != nil {
		return nil, err
	}
	return Parse(data)
}

// A parser consumes a class file. After a read past the end, bad is set and reads return zeros.
type parser struct {
	data []byte
	bad  bool
	pool []constant
	room int // how much more text the file may refer to
}

// maxExpansion bounds the text that a file refers to, as a multiple of its size. It can name one long constant many times.
const maxExpansion = 64

type constant struct {
	text string // of a Utf8 entry
	long int64  // of a Long entry
	ref  uint16 // of a Class or String entry
}

// Tags of the constant pool (JVM specification, section 4.4), and the sizes of those passed over.
const (
	tagUTF8, tagLong, tagDouble, tagClass, tagString = 1, 5, 6, 7, 8
)

var skippedSizes = map[byte]int{3: 4, 4: 4, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}

// Parse reads a class file.
func Parse(data []byte) (*Class, error) {
	p := &parser{data: data, room: maxExpansion * len(data)}
	if p.u32() != 0xCAFEBABE {
		return nil, errors.New("not a class file")
	}
	p.u16()
	c := &Class{Java: int(p.u16()) - 44}
	for _, index := range p.readPool() {
		c.Strings = append(c.Strings, p.at(index).text)
	}
	c.flags = p.u16()
	this := p.u16()
	c.name = p.className(this)
	p.u16()
	for n := p.u16(); n > 0 && !p.bad; n-- {
		c.interfaces = append(c.interfaces, p.className(p.u16()))
	}
	c.fields = p.members()
	c.methods = p.members()
	// A nested class's real modifiers are in its own row of this table.
	table := p.attribute("InnerClasses")
	for n := table.u16(); n > 0 && !table.bad; n-- {
		inner, _, _, flags := table.u16(), table.u16(), table.u16(), table.u16()
		if p.className(inner) == c.name {
			c.flags = flags
		}
	}
	if p.bad {
		return nil, errors.New("the class file is damaged")
	}
	return c, nil
}

// readPool reads the constant pool, and returns where the text of each string constant is.
func (p *parser) readPool() (texts []uint16) {
	p.pool = make([]constant, p.u16())
	for i := 1; i < len(p.pool) && !p.bad; i++ {
		switch tag := p.number(1)[0]; tag {
		case tagUTF8:
			p.pool[i].text = string(p.take(int(p.u16())))
		case tagLong, tagDouble:
			p.pool[i].long = int64(binary.BigEndian.Uint64(p.number(8)))
			i++ // These take two slots.
		case tagClass:
			p.pool[i].ref = p.u16()
		case tagString:
			texts = append(texts, p.u16())
		default:
			size, known := skippedSizes[tag]
			p.take(size)
			p.bad = p.bad || !known
		}
	}
	return texts
}

func (p *parser) members() (members []member) {
	for n := p.u16(); n > 0 && !p.bad; n-- {
		m := member{flags: p.u16(), name: p.at(p.u16()).text, descriptor: p.at(p.u16()).text}
		if value := p.attribute("ConstantValue"); len(value.data) > 0 && m.descriptor == "J" {
			m.constant = new(p.at(value.u16()).long)
		}
		members = append(members, m)
	}
	return members
}

// attribute consumes a table of attributes, and returns a parser of the named one's body.
func (p *parser) attribute(name string) *parser {
	found := &parser{}
	for n := p.u16(); n > 0 && !p.bad; n-- {
		if got, body := p.at(p.u16()).text, p.take(int(p.u32())); got == name {
			found.data = body
		}
	}
	return found
}

func (p *parser) className(index uint16) string { return dotted(p.at(p.at(index).ref).text) }

func dotted(name string) string { return strings.ReplaceAll(name, "/", ".") }

func (p *parser) at(index uint16) constant {
	if int(index) >= len(p.pool) || len(p.pool[index].text) > p.room {
		p.bad = true
		return constant{}
	}
	p.room -= len(p.pool[index].text)
	return p.pool[index]
}

func (p *parser) take(n int) (taken []byte) {
	if n > len(p.data) {
		p.bad, p.data = true, nil
		return nil
	}
	taken, p.data = p.data[:n], p.data[n:]
	return taken
}

func (p *parser) number(n int) []byte {
	if taken := p.take(n); taken != nil {
		return taken
	}
	return make([]byte, n)
}

func (p *parser) u16() uint16 { return binary.BigEndian.Uint16(p.number(2)) }
func (p *parser) u32() uint32 { return binary.BigEndian.Uint32(p.number(4)) }
