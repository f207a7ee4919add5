# Model-labelled prompts, written before the motion model was. Nothing is fitted or tuned to them.

# No training clip shows these, so each should warn.
unknown:
  [swim, ride a bicycle, climb a rope, go scuba diving, paddle a surfboard, ski down a mountain, pole vault,
   do pull-ups on a bar, a person rides a motorcycle, knit a scarf, play the trombone, milk a cow, change a car tyre,
   juggle three torches, hang from a ledge, do a bench press, skydive, bowl a strike, serve a volleyball,
   play the harp, roller skate, do push-ups, someone is spinning a hula hoop, shear a sheep, slide down a pole,
   give a piggyback ride, perform CPR, blow glass, pedal a unicycle, tie your shoelaces, the stock market fell,
   teleport to the moon, swing on a trapeze]

# Some training clip shows these on its feet, so none should warn.
known:
  [swing a golf club, sweep the floor with a broom, mop up a spill, wash the windows, dance the salsa,
   do a ballet pirouette, throw a ball, dribble a basketball, do jumping jacks, a man plays the drums,
   play a tune on the violin, hammer in a nail, chop some wood, dig with a shovel, rake the leaves, go fishing,
   brush your teeth, comb your hair, talk on the phone, eat a sandwich, laugh out loud, a woman is crying,
   shiver from the cold, shrug your shoulders, stretch and yawn, look around, waddle like a penguin,
   act like a monkey, flap your arms like a bird, move like a robot, walk on tiptoe, balance along a beam,
   walk angrily, carry a suitcase, skip along, hop on one foot, shadowbox, shoot an arrow from a bow,
   rock a baby, put on a jacket, direct the traffic, flex your muscles, do the macarena, write on a blackboard,
   swat a fly, shake hands, do some lunges, open an umbrella, stir a pot, a person walks in a figure of eight,
   wave hello, jog on the spot, curtsy, paint a wall, saw a plank, lift a heavy box, scratch your head,
   stumble around drunk, do the Charleston, vacuum the carpet]
