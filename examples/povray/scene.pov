#version 3.7;
global_settings { assumed_gamma 1.0 }
camera { location <0, 3, -8> look_at <0, 0.7, 0> angle 48 }
light_source { <-5, 9, -6> rgb 1 }
background { rgb <0.35, 0.45, 0.6> }
plane { y, 0 pigment { checker rgb 0.55, rgb 0.3 } }

sphere { <-2.0, 0.9, 0>, 0.9 pigment { rgb <0.8, 0.1, 0.08> } finish { phong 0.5 } }
box { -0.6, 0.6 rotate 30*y translate <0.4, 0.6, 1.5> pigment { rgb <0.45, 0.15, 0.7> } }
cone { <2.2, 0, 0>, 0.6, <2.2, 1.5, 0>, 0 pigment { rgb <0.9, 0.65, 0.05> } }
sphere { <0.5, 0.2, -1.6>, 0.28 pigment { rgb <0.05, 0.6, 0.15> } }
