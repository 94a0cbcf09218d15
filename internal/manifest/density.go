package manifest

import "unicode/utf8"

// estimateValues counts the punctuation that introduces a key, a value or a comment, wherever it is.
// The YAML parser builds a node of 160 bytes for each, and cannot be stopped before the document ends.
func estimateValues(text string) (values int) {
	keyed := false // whether a colon has come since the last comma
	for i := range len(text) {
		// Some line breaks are not ASCII.
		beforeSpace := i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= utf8.RuneSelf
		switch c := text[i]; {
		case c == ',' && !keyed:
			values += 2 // in a map, it is a key with a null value
		case c == ',', c == '[', c == '{', c == '#', c == '-' && beforeSpace:
			values++
		case (c == ':' || c == '?') && beforeSpace:
			values += 2
		}
		keyed = text[i] == ':' || keyed && text[i] != ','
	}
	return values
}
