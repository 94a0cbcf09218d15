package manifest

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// FuzzRead checks that any input gives either objects that decode or an error
// that names the file, and that saving it the Windows way changes nothing.
func FuzzRead(f *testing.F) {
	for _, test := range readable {
		f.Add(test.input)
	}
	for _, test := range unreadable {
		if len(test.input) < 500 { // larger seeds only slow the search
			f.Add(test.input)
		}
	}
	f.Fuzz(func(t *testing.T, input string) {
		objects, err := Read("file", strings.NewReader(input))
		if err != nil && (objects != nil || !strings.HasPrefix(err.Error(), "file:")) {
			t.Fatalf("got %d objects and the error %q", len(objects), err)
		}
		for _, object := range objects {
			var fields map[string]any
			if object.Kind.Kind == "" || object.Position.Document < 1 {
				t.Errorf("got an object of kind %q at %s", object.Kind, object.Position)
			}
			if _, err := object.Decode(&fields); err != nil {
				t.Error(err)
			}
		}

		if !utf8.ValidString(input) || strings.ContainsAny(input, "\x00\r") {
			return
		}
		windows := inUTF16(binary.LittleEndian, "\ufeff"+strings.ReplaceAll(input, "\n", "\r\n"))
		again, errAgain := Read("file", strings.NewReader(windows))
		if diff := cmp.Diff(objects, again, cmp.AllowUnexported(Object{})); diff != "" || (err == nil) != (errAgain == nil) {
			t.Errorf("as UTF-16 with CRLF, error %v became %v, and objects (-before +after):\n%s", err, errAgain, diff)
		}
	})
}
