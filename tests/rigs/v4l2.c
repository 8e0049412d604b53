/* A V4L2 driver for LD_PRELOAD, behind any file that starts with "mock".
 *
 * The file holds a 96 x 64 YUYV picture at YUYV_AT and, if the camera offers MJPEG, a JPEG at JPEG_AT.
 * FFmpeg maps them as it would a driver's buffers. Deleting the file unplugs the camera. A read blocks for
 * good while $MOCK_CAMERA/stall exists. What was asked for is added to $MOCK_CAMERA/log at each start.
 * If $MOCK_CAMERA/film is a pipe, each read takes from it a length and a JPEG, of any width and height.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { WIDTH = 96, HEIGHT = 64, YUYV_AT = 65536, JPEG_AT = 131072, BUFFERS = 8 };
static unsigned format = V4L2_PIX_FMT_YUYV, queue[BUFFERS], head, tail;
static int film = -1;
static struct v4l2_fract period = {1, 30};

static int fail(int cause) { return errno = cause, -1; }

static const char *beside(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("MOCK_CAMERA"), name);
    return path;
}

static unsigned next_of_film(int film, int fd) {
    static char jpeg[1 << 20];
    unsigned size, got = 0;
    if (read(film, &size, sizeof size) != sizeof size) exit(1);
    for (int piece; got < size; got += piece)
        if ((piece = read(film, jpeg + got, size - got)) <= 0) exit(1);
    return pwrite(fd, jpeg, size, JPEG_AT);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    struct stat file;
    char start[4];
    if (_IOC_TYPE(request) != 'V' || pread(fd, start, 4, 0) != 4 || memcmp(start, "mock", 4))
        return syscall(SYS_ioctl, fd, request, argument);
    if (fstat(fd, &file) || !file.st_nlink) return fail(ENODEV);
    struct v4l2_pix_format *picture = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_captureparm *timing = &((struct v4l2_streamparm *)argument)->parm.capture;
    struct v4l2_buffer *buffer = argument;
    int is_jpeg = format == V4L2_PIX_FMT_MJPEG;
    unsigned size = is_jpeg ? file.st_size - JPEG_AT : 2 * WIDTH * HEIGHT;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_INPUT: *(int *)argument = 0; return 0;
    case VIDIOC_ENUMINPUT: ((struct v4l2_input *)argument)->std = 0; return 0;
    case VIDIOC_S_INPUT: case VIDIOC_STREAMOFF: return 0;
    case VIDIOC_S_FMT: /* a driver answers a format that it lacks with one that it has */
        is_jpeg = picture->pixelformat == V4L2_PIX_FMT_MJPEG && file.st_size > JPEG_AT;
        format = is_jpeg ? V4L2_PIX_FMT_MJPEG : V4L2_PIX_FMT_YUYV; /* falls through */
    case VIDIOC_G_FMT:
        *picture = (struct v4l2_pix_format){WIDTH, HEIGHT, format, V4L2_FIELD_NONE};
        return 0;
    case VIDIOC_S_PARM: period = timing->timeperframe; /* falls through */
    case VIDIOC_G_PARM: timing->capability = V4L2_CAP_TIMEPERFRAME, timing->timeperframe = period; return 0;
    case VIDIOC_REQBUFS: ((struct v4l2_requestbuffers *)argument)->count = BUFFERS, head = tail = 0; return 0;
    case VIDIOC_QUERYBUF: buffer->length = size, buffer->m.offset = is_jpeg ? JPEG_AT : YUYV_AT; return 0;
    case VIDIOC_QBUF: queue[tail++ % BUFFERS] = buffer->index; return 0;
    case VIDIOC_STREAMON: {
        FILE *log = fopen(beside("log"), "a");
        fprintf(log, "%.4s at %u\n", (char *)&format, period.denominator / period.numerator);
        film = open(beside("film"), O_RDONLY);
        return fclose(log);
    }
    case VIDIOC_DQBUF:
        if (!access(beside("stall"), F_OK)) for (;;) pause();
        if (film < 0) usleep(1000000ull * period.numerator / period.denominator);
        else size = next_of_film(film, fd);
        buffer->index = queue[head++ % BUFFERS], buffer->bytesused = size;
        return gettimeofday(&buffer->timestamp, NULL);
    }
    return fail(ENOTTY);
}
