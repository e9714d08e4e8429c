// The renderer prepends `#define STOPS` and one of PALETTE, SEGMENTS, RGB and UNIFORM_COLOUR, which selects the variant.

in vec3 position;
uniform mat4 clip_from_local;
uniform float size;
uniform float opacity;

// Points are mixed with the background by `eye_and_dimming.w`, or more with their distance from
// `eye_and_dimming.xyz`.
uniform vec3 background;
uniform vec4 eye_and_dimming;
uniform vec2 fade_by_distance;

#ifdef UNIFORM_COLOUR
uniform vec3 uniform_colour;
#endif
#ifdef PALETTE
uniform vec4 position_weights;
uniform vec2 range_and_value_weights;
uniform vec3 stops[STOPS];
#endif
#ifdef SNAPPED
// xy is half the pane's size in pixels, and z is the offset of the pixel grid.
uniform vec3 grid;
#endif
#ifdef VALUES
in float value;
#else
const float value = 0.0;
#endif

flat out vec4 colour;

void main() {
#if defined(PALETTE)
    float fraction = dot(position_weights, vec4(position, 1.0)) + dot(range_and_value_weights, vec2(length(position), value));
    float stop_position = clamp(fraction, 0.0, 1.0) * float(STOPS - 1);
    int stop = min(int(stop_position), STOPS - 2);
    vec3 base_colour = mix(stops[stop], stops[stop + 1], stop_position - float(stop));
#elif defined(SEGMENTS)
    // The golden ratio gives consecutive ids distant hues. The hue range excludes the scan's red.
    float hue = 0.08 + 0.8 * fract(mod(value, 4093.0) * 0.618034);
    vec3 base_colour = 0.2 + 0.7 * clamp(abs(mod(hue * 6.0 + vec3(0.0, 4.0, 2.0), 6.0) - 3.0) - 1.0, 0.0, 1.0);
#elif defined(RGB)
    vec3 base_colour = vec3((uvec3(value) >> uvec3(16, 8, 0)) & 255u) / 255.0;
#else
    vec3 base_colour = uniform_colour;
#endif
    float distance_fade = clamp(distance(position, eye_and_dimming.xyz) * fade_by_distance.x + fade_by_distance.y, 0.0, 0.6);
    colour = vec4(mix(base_colour, background, max(distance_fade, eye_and_dimming.w)), opacity);
    gl_Position = clip_from_local * vec4(position, 1.0);
    gl_PointSize = size;
#ifdef SNAPPED
    vec2 centre = floor(gl_Position.xy / gl_Position.w * grid.xy + grid.xy + grid.z) + 0.5 - grid.z;
    gl_Position.xy = (centre / grid.xy - 1.0) * gl_Position.w;
#endif
}
