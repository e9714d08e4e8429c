flat in vec4 colour;
out vec4 pixel;

void main() {
#ifdef ROUND
    if (length(gl_PointCoord - 0.5) > 0.5) discard;
#endif
    pixel = colour;
}
