package picker

import (
	"encoding/binary"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// maxRead is how much of a message is asked for at a time. gRPC buffers that much beside our copy.
const maxRead = 256 << 10

// wireStream is the part of gRPC's transport stream that Recv uses. Recv itself will
// not do, because it tells the size of a message only after it has buffered all of it.
type wireStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// nextSize waits for a message and returns its size, or io.EOF after the last.
func nextSize(wire wireStream) (int64, error) {
	var header [5]byte
	if err := wire.ReadMessageHeader(header[:]); err != nil {
		return 0, err
	}
	switch compressed, size := header[0] != 0, int64(binary.BigEndian.Uint32(header[1:])); {
	case compressed:
		return 0, status.Error(codes.Unimplemented, "the endpoint picker takes no compressed messages")
	case size > maxMessage:
		return 0, status.Errorf(codes.ResourceExhausted, "a message of %d bytes is over the endpoint picker's limit of %d MiB", size, maxMessage>>20)
	default:
		return size, nil
	}
}

// readMessage reads the message whose size nextSize has returned.
func readMessage(wire wireStream, size int64) (*extprocv3.ProcessingRequest, error) {
	encoded := make([]byte, size)
	for rest := encoded; len(rest) > 0; {
		piece, err := wire.Read(min(len(rest), maxRead))
		if err != nil {
			return nil, status.Errorf(codes.Internal, "reading a message: %v", err)
		}
		rest = rest[piece.CopyTo(rest):]
		piece.Free()
	}
	message, err := decode(encoded)
	if err != nil {
		return nil, status.Errorf(codes.Internal, "decoding a message: %v", err)
	}
	return message, nil
}
