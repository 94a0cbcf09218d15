package manifest

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Files that were joined with cat have a byte order mark at the start of each part.
var lineCleaner = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// readText returns a file as UTF-8 with Unix line endings. As in kubectl, a byte
// that is not valid, such as a Latin-1 letter in a comment, becomes U+FFFD.
func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", errTooLarge
	}
	if data, err = encodingOf(data).NewDecoder().Bytes(data); err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("not text in one encoding: it has a NUL byte")
	}
	return lineCleaner.Replace(strings.TrimLeft(string(data), "\ufeff")), nil
}

// encodingOf follows section 5.2 of YAML 1.2: without a byte order mark, the
// first character is ASCII, and the zeros around it give the encoding away.
func encodingOf(data []byte) encoding.Encoding {
	has := func(offset int, want string) bool {
		return len(data) > offset && bytes.HasPrefix(data[offset:], []byte(want))
	}
	switch {
	case has(0, "\x00\x00"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case has(0, "\xff\xfe\x00\x00"), has(1, "\x00\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case has(0, "\xfe\xff"), has(0, "\x00"):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case has(0, "\xff\xfe"), has(1, "\x00"):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	default:
		return unicode.UTF8
	}
}
