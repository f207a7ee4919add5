# Model-labelled: no person wrote or checked these. A phrase is an order that begins with its verb.

# Behaviours of the left side take the right side's phrases, with the words swapped.
behaviours:
  stand still:
    [stand, stop, stay still, stay put, do nothing, wait, freeze, keep still, remain motionless, idle, stand in place,
     stand at ease, halt, stand without moving, hold still, stop walking, rest on the feet, pause, do not move,
     stand upright, stand quietly, stay in one spot, come to a stop]
  walk:
    [walk forward, walk forwards, walk ahead, walk straight, walk normally, go forward, move forward, take a walk,
     walk along, step forward, go for a walk, walk in a straight line, head forward, walk at a normal pace,
     travel on foot, advance, walk casually, keep walking, take some steps, start walking, pace forward, hike,
     walk around, stroll]
  walk slowly:
    [walk at a slow pace, take slow steps, amble, stroll slowly, move forward slowly, saunter, walk leisurely, dawdle,
     walk very slowly, walk without hurry, inch forward, walk gently, go slowly, take a slow walk, walk carefully]
  walk fast:
    [walk quickly, walk briskly, power walk, speed walk, walk in a hurry, stride quickly, walk at a fast pace,
     take quick steps, walk rapidly, hurry along, stride, take a brisk walk, walk hastily]
  run:
    [run forward, jog, sprint, run fast, dash, go for a run, run ahead, race forward, run quickly, start running,
     bolt, flee, run away, jog forward, sprint ahead, run in a straight line, go jogging, run at full speed,
     charge forward, rush ahead, run slowly, trot, run like an athlete]
  walk backwards:
    [walk backward, step back, back up, move backwards, go backward, walk in reverse, back away, retreat,
     take steps backwards, backpedal, step backward, back off, walk back, reverse, walk backwards slowly,
     run backwards, move to the rear]
  step to the right:
    [sidestep to the right, sidestep right, move sideways to the right, walk sideways to the right,
     shuffle to the right, strafe right, step sideways to the right, move to the right, side step right,
     slide to the right, crab walk to the right, go right sideways]
  turn right:
    [turn to the right, rotate to the right, pivot right, turn right on the spot, turn in place to the right,
     spin to the right, turn clockwise, rotate clockwise, spin clockwise, swivel to the right, face right,
     make a right turn]
  turn around:
    [turn, turn round, do an about face, turn to face the other way, make a half turn, turn 180 degrees,
     turn on the spot, turn in place, face the opposite direction, spin around, rotate, turn about, pivot]
  walk in a circle to the right:
    [walk in a clockwise circle, circle to the right, walk a curve to the right, veer right while walking,
     walk and turn right, walk round clockwise, walk in an arc to the right, curve to the right]
  run in a circle:
    [jog in a circle, run in circles, run around in a loop, run laps, sprint in a circle, run round and round]
  walk like a zombie:
    [walk like a mummy, shamble like the undead, move like a zombie, lurch like a monster,
     walk with the arms stretched out in front, do a zombie walk, sleepwalk, act like a zombie,
     walk like the living dead, stagger like a zombie, walk like Frankenstein]
  sneak:
    [sneak forward, creep, walk stealthily, tiptoe, move quietly, walk sneakily, prowl, creep like a thief,
     sneak around, walk like a ninja, skulk, slink along, sneak up on someone, walk silently, move like a spy]
  walk crouched:
    [crouch walk, walk in a crouch, walk low to the ground, move forward crouching, duck and walk,
     walk with bent knees, stay low and walk, walk under a low ceiling, walk bent over, advance hunched down]
  march:
    [march forward, march like a soldier, walk like a soldier, walk with high knees, do a military march,
     march in a parade, lift the knees while walking, stomp forward, march in step, walk like an army cadet]
  limp:
    [walk with a limp, hobble, limp forward, walk with a hurt leg, walk injured, drag a wounded leg, limp along,
     walk in pain, walk with a sprained ankle, favour a bad knee, walk lame]
  walk like an old man:
    [walk like an elderly person, walk like an old woman, shuffle like a grandfather, walk hunched with age,
     move like a frail senior, walk like a grandma, totter like someone very old, do an old person's walk]
  walk like a drunk:
    [walk drunkenly, stagger, stumble around drunk, walk while intoxicated, sway like a drunkard, walk tipsy,
     reel after too much beer, walk dizzily, wobble along, walk unsteadily]
  walk sadly:
    [walk depressed, mope, trudge gloomily, walk with the head down, walk in a sad mood, walk dejectedly,
     walk tiredly, plod unhappily, walk in sorrow, slouch along miserably]
  walk happily:
    [walk cheerfully, walk with a bounce, walk joyfully, walk jauntily, walk in a good mood, walk excitedly,
     stroll merrily, walk with a spring in the step, walk with delight, skip along happily]
  swagger:
    [walk like a strong man, strut, walk confidently, walk like a bodybuilder, walk proudly, walk like a tough guy,
     walk with attitude, strut like a boss, walk in a macho way, lumber like a giant]
  walk like a chicken:
    [strut like a hen, act like a chicken, move like a bird, do a chicken walk, walk like a rooster, imitate a chicken]
  walk like a dinosaur:
    [walk like a t-rex, stomp like a tyrannosaurus, act like a dinosaur, move like a raptor, walk like Godzilla,
     imitate a dinosaur]
  wave with the right hand:
    [wave the right hand, wave hello with the right hand, wave goodbye with the right hand, wave the right arm,
     greet someone with the right hand, say hi with the right hand, wave at a friend with the right arm,
     give a wave using the right hand, flag someone down with the right arm, wave right handed]
  raise the right hand:
    [raise the right arm, lift the right hand, put the right hand up, hold the right arm overhead,
     reach up with the right hand, lift the right arm above the head, stick the right hand in the air,
     stretch the right arm upwards, put up the right hand to ask a question]
  point with the right hand:
    [point forward with the right arm, hold the right arm out in front, extend the right arm forward,
     point at something with the right hand, point ahead with the right finger, aim with the right hand,
     reach forward with the right hand, hold out the right hand]
  punch with the right fist:
    [punch with the right hand, throw a right punch, jab with the right hand, throw a right cross,
     strike with the right fist, hit with the right hand, throw a right hook, box with the right arm, do a right jab]
  kick with the right leg:
    [kick with the right foot, do a right front kick, kick a ball with the right foot, throw a right kick,
     kick forward with the right leg, strike with the right foot, swing the right leg in a kick,
     do a karate kick with the right leg]
  raise both arms:
    [raise both hands, put the hands up, lift the arms overhead, cheer, throw both arms in the air, reach for the sky,
     stretch both arms upwards, surrender, celebrate with the arms up, raise the arms, hold both hands high,
     raise the hands above the head, wave with both hands, stretch]
  hold the arms out:
    [spread the arms, do a t-pose, stretch the arms out to the sides, extend both arms sideways,
     hold the arms out like an airplane, open the arms wide, hold the arms out for balance, stand like a scarecrow]
  cross the arms:
    [fold the arms, cross the arms over the chest, stand with folded arms, keep the arms crossed,
     fold the arms in front, wait with crossed arms]
  put the hands on the hips:
    [stand with the hands on the hips, rest the hands on the waist, stand akimbo, place both hands on the hips,
     strike a superhero pose, hold the waist]
  drink:
    [take a drink, drink from a bottle, sip from a cup, drink some water, have a soda, bring a glass to the mouth,
     sip coffee, take a swig, raise a mug to the lips]
  jump:
    [jump up, jump in place, jump up and down, hop, leap, jump into the air, do a vertical jump, bounce up,
     spring upwards, jump high, leap up, hop on the spot, jump with both feet, jump forward, get airborne,
     jump for joy, do a jump]
  squat:
    [squat down, do a squat, do squats, crouch down, crouch, bend the knees deeply, do deep knee bends, duck down,
     squat and stand up, lower into a squat, get down low, hunker down, kneel down, sink down on the haunches]
  pick something up:
    [pick up an object, pick up a box, lift something from the floor, grab something off the ground,
     bend down and pick something up, reach down to the ground, collect an item from the floor, pick up a ball,
     touch the floor, stoop to get something, pick it up, retrieve a dropped key, take a thing from the ground]
  bow:
    [take a bow, bow down, bow politely, bend forward at the waist, bow to the audience, bow respectfully,
     give a deep bow, lean forward, bend over, greet with a bow]
  dance:
    [dance around, do a dance, dance to the music, groove, boogie, dance happily, show some dance moves, dance salsa,
     move to the beat, dance at a party, start dancing, bust a move, dance in place, do a jig, dance disco]

# Phrases that name no side, under the behaviour that they are taken to mean.
either_side:
  wave with the right hand:
    [wave, wave hello, wave goodbye, wave a hand, say hello, greet someone, wave at someone, say goodbye,
     give a friendly wave, wave to the crowd]
  raise the right hand:
    [raise a hand, raise one arm, put a hand up, lift an arm]
  point with the right hand:
    [point, point forward, point at something, show the way]
  punch with the right fist:
    [punch, throw a punch, box, throw punches, jab, shadow box, fight, hit someone, punch the air, fight like a boxer]
  kick with the right leg:
    [kick, do a kick, kick a ball, do a front kick, kick forward, kick the door, do a karate kick, kick high,
     kick a football]
  walk in a circle to the left:
    [walk in a circle, walk in circles, walk round and round, walk a loop]
  step to the left:
    [walk sideways, sidestep, move sideways, step to the side]

# What people ask of a body that this one was not taught, so that it can say so.
untrained:
  [clap, clap the hands, applaud, do a backflip, do a cartwheel, do a handstand, somersault, roll on the floor, swim,
   fly, crawl, crawl on all fours, sit down, sit on a chair, lie down, go to sleep, get up, get up from the floor,
   throw a ball, catch a ball, climb a ladder, climb a wall, ride a bike, ride a horse, drive a car, do push-ups,
   do jumping jacks, do sit-ups, do the splits, skate, ski, swing a golf club, swing a sword, play tennis,
   open a door, push a cart, pull a rope, carry a suitcase, fall over, nod, shake the head, shrug, salute,
   scratch the head, juggle, sing, read a book, eat, write a letter, do yoga, lift weights]

# These go round any phrase.
subjects:
  [a person, someone, a man, a woman, the character, he, she, the figure, the robot, a human]
leads:
  [please, now, make the character, I want you to, try to, can you, go ahead and, just]
tails:
  [now, for a while, again and again, a few times, please, naturally, for me, right away, in the park,
   across the room, at the party, in the kitchen, on the stage, with a friend, in the rain, for the camera,
   after work, towards the house, in front of the teacher, as well as you can, because it is time, near the window,
   on the way to school, until I say so, along the beach]
